import { writeGatewayTarball } from "./gateway.ts";
import { assembleImage } from "./image.ts";

const [what, folder] = process.argv.slice(2);
try {
  console.log(await (what === "image" ? assembleImage : writeGatewayTarball)(folder));
} catch (error) {
  console.error(`package.sh: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
