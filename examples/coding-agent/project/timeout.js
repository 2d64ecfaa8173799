// Gives a time-out in milliseconds.
module.exports = (text) => Number(text);
