// The parts of netns-traffic.ts that run inside a namespace. Plain JavaScript, so that it starts with no loader.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer as createWebServer, get } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";

const plain = (address) => address.replace(/^::ffff:/, "");

function overHTTP({ address, port, from }, signal) {
  return new Promise((resolve, reject) => {
    const request = get({ host: address, port, localAddress: from, agent: false, signal });
    request.on("response", (response) => resolve(text(response))).on("error", reject);
  });
}

async function overUDP({ address, port, from }, signal) {
  const socket = createSocket(address.includes(":") ? "udp6" : "udp4");
  try {
    await once(socket.bind(0, from), "listening");
    socket.connect(port, address, () => socket.send("?"));
    return String(await once(socket, "message", { signal }));
  } finally {
    socket.close();
  }
}

const roles = {
  async serve({ ports }) {
    for (const port of ports) {
      const web = createWebServer(({ socket }, response) => response.end(`${plain(socket.localAddress)} ${port}`));
      const udp = createSocket("udp6");
      udp.on("message", (_message, peer) => udp.send(`udp ${port}`, peer.port, peer.address));
      await Promise.all([once(web.listen(port), "listening"), once(udp.bind(port), "listening")]);
    }
    console.log("ready");
  },

  async ask({ times, timeoutMs, protocol, ...target }) {
    const answers = [];
    while (answers.length < times) {
      const asking = (protocol === "UDP" ? overUDP : overHTTP)(target, AbortSignal.timeout(timeoutMs));
      answers.push(await asking.catch(({ code }) => ({ ECONNREFUSED: "refused", ABORT_ERR: "silence" })[code] ?? code));
    }
    console.log(JSON.stringify(answers));
  },

  async relay({ from, to }) {
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ ...to, noDelay: true });
      near.on("error", () => far.destroy());
      far.on("error", () => near.destroy());
      near.pipe(far).pipe(near);
    });
    await once(server.listen(from), "listening");
    console.log("ready");
  },
};

await roles[process.argv[2]](JSON.parse(process.argv[3]));
