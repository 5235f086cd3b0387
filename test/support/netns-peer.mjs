// The parts of netns-traffic.ts that run inside a namespace. Plain JavaScript, so that it starts with no loader.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer as createWebServer, get } from "node:http";
import { connect, createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

function overHTTP({ address, port, from }, signal) {
  return new Promise((resolve, reject) => {
    const request = get({ host: address, port, localAddress: from, agent: false, signal });
    request.on("response", (response) => resolve(text(response))).on("error", reject);
  });
}

async function overUDP({ address, port, from, fromPort = 0 }, signal) {
  const socket = createSocket(address.includes(":") ? "udp6" : "udp4");
  try {
    await once(socket.bind(fromPort, from), "listening");
    socket.connect(port, address, () => socket.send("?"));
    const [message] = await once(socket, "message", { signal });
    return String(message);
  } finally {
    socket.close();
  }
}

function answerTo({ protocol, timeoutMs, ...target }) {
  const asking = (protocol === "UDP" ? overUDP : overHTTP)(target, AbortSignal.timeout(timeoutMs));
  return asking.catch(({ code }) => ({ ECONNREFUSED: "refused", ABORT_ERR: "silence" })[code] ?? code);
}

const roles = {
  async serve({ ports }) {
    // A socket for each address, since a UDP answer must come from the one that was asked.
    const own = Object.values(networkInterfaces()).flat().filter(({ scopeid }) => !scopeid);
    for (const port of ports) {
      for (const { address, family } of own) {
        const page = `${address} ${port}`;
        const web = createWebServer((_request, response) => response.end(page));
        const udp = createSocket(family === "IPv6" ? "udp6" : "udp4");
        udp.on("message", (_message, peer) => udp.send(page, peer.port, peer.address));
        await Promise.all([once(web.listen(port, address), "listening"), once(udp.bind(port, address), "listening")]);
      }
    }
    console.log("ready");
  },

  async ask({ times, ...question }) {
    const answers = [];
    while (answers.length < times) answers.push(await answerTo(question));
    console.log(JSON.stringify(answers));
  },

  async load({ clients, pauseMs, ...question }) {
    // A request that hangs must still be counted, so the last ones are waited for.
    const stopping = new AbortController();
    process.once("SIGTERM", () => stopping.abort());
    console.log("ready");
    const client = async () => {
      for (; !stopping.signal.aborted; await sleep(pauseMs)) console.log(await answerTo(question));
    };
    await Promise.all(Array.from({ length: clients }, client));
  },

  async follow({ pauseMs, ...question }) {
    console.log("ready");
    const now = () => Number(process.hrtime.bigint()) / 1e6;
    for (let last; ; await sleep(Math.max(pauseMs, (now() - last.since) / 100))) {
      const answer = await answerTo(question);
      if (answer === last?.answer) continue;
      last = { answer, since: now() };
      console.log(JSON.stringify(last));
    }
  },

  async outage({ address, port }) {
    let last;
    let longest = 0;
    const trying = setInterval(() => {
      const socket = connect({ host: address, port, timeout: 50 }, () => {
        const now = performance.now();
        if (last === undefined) console.log("ready");
        longest = Math.max(longest, now - (last ?? now));
        last = now;
        socket.resetAndDestroy();
      });
      socket.on("error", () => {}).on("timeout", () => socket.destroy());
    }, 5);
    await once(process, "SIGTERM");
    clearInterval(trying);
    console.log(Math.max(longest, performance.now() - last));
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
