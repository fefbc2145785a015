// The page. It shows what the API answers, and works nothing out about an image itself.

import { startComposer } from "./composer.js";
import { icon } from "./dom.js";
import { startDownloads } from "./downloads.js";
import { startFilters } from "./filters.js";
import { startImages } from "./images.js";
import { startMap } from "./map.js";
import { startOverlay } from "./overlay.js";
import { startTable } from "./table.js";
import { startTools } from "./tools.js";
import { startWords } from "./words.js";

for (const element of document.querySelectorAll("[data-icon]"))
  element.prepend(icon(element.dataset.icon));

startMap();
startOverlay();
startTools();
startFilters();
startTable();
startWords();
startComposer();
startDownloads();
startImages();
