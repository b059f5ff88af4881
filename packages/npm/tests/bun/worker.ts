import { parentPort } from "node:worker_threads";

parentPort?.postMessage(String(Bun.spawnSync(process.argv.slice(2)).stdout));
