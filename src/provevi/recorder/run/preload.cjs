// Loaded into each Node.js process of a run. It has an agent that the process starts by its path
// go through the run's stand-in, and changes nothing else.
"use strict";

const folder = process.env.PROVEVI_RUN;

if (folder) {
  const { ChildProcess } = require("child_process");
  const { existsSync } = require("fs");
  const { basename, isAbsolute, join } = require("path");

  const shimFor = (file, args) => {
    if (typeof file !== "string" || !isAbsolute(file) || !Array.isArray(args)) return undefined;
    const shim = join(folder, "shims", basename(file));
    const arranged = args.some((word) => String(word).includes(folder));
    return !arranged && existsSync(shim) && existsSync(file) ? shim : undefined;
  };

  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    const shim = shimFor(options?.file, options?.args);
    if (!shim) return spawn.call(this, options);
    const args = [shim, options.file, ...options.args.slice(1)];
    return spawn.call(this, { ...options, file: shim, args });
  };

  const execve = process.execve;
  if (execve) {
    process.execve = (file, args, ...rest) => {
      const shim = shimFor(file, args);
      return shim ? execve(shim, [shim, file, ...args.slice(1)], ...rest) : execve(file, args, ...rest);
    };
  }
}
