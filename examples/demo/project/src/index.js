export { countLines } from './lines.js';
