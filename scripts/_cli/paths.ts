/**
 * File names.
 *
 * @module
 */

export { basename as baseName, dirname as folderOf, join, relative, resolve } from "node:path";
