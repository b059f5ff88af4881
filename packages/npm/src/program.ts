import { createRequire } from "node:module";

/** The path of the `claude-cassette` program, which is in a package of its own for each platform. */
export function program(): string {
  const name = `claude-cassette-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "claude-cassette.exe" : "claude-cassette";
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    const advice = "It exists for Linux, macOS and x64 Windows, and is left out by --omit=optional.";
    throw new Error(`claude-cassette: the package ${name} is not installed. ${advice}`, { cause });
  }
}
