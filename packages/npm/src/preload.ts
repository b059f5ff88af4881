// For `preload` in bunfig.toml, which loads it before the tests and their hosts.

import { setPreloaded } from "./bun.js";

setPreloaded();
