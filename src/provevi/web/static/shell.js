import "./times.js";
