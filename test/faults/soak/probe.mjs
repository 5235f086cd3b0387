// Loaded into a process with --import. V8 collects only when it must, so the size of the heap says little about what is
// alive. On SIGUSR2 this collects all garbage, and then prints the memory in use as one line of JSON.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

process.on("SIGUSR2", () => {
  collect();
  // Weak references and finalizers let go only after a turn.
  setImmediate(() => {
    collect();
    console.log(JSON.stringify(process.memoryUsage()));
  });
});
