// What every page runs. When something is recorded, `document` gets the event "provevi:changed",
// whose `detail.sessions` has the ids of the changed sessions, or is null if any may have changed.

import "./times.js";
import "./live.js";
import "./list.js";
import "./pages.js";
import "./keys.js";
