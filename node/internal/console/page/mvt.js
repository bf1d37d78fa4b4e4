// Reads the node's vector tiles, which hold only points.

/**
 * @typedef {object} Marks The points or counted cells of a tile.
 * @property {number[]} x from 0 at its west edge to 1
 * @property {number[]} y from 0 at its north edge to 1
 * @property {number[]} count 1 for a point
 */

/** A Message steps through the fields of a protocol buffer. */
class Message {
  /**
   * @param {Uint8Array} bytes
   * @param {number} at
   * @param {number} end
   */
  constructor(bytes, at, end) {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
    this.field = 0;
    this.value = 0; // of the field or, if it is nested, where it begins
  }

  varint() {
    for (let value = 0, scale = 1; this.at < this.end; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new Error("a tile is cut short");
  }

  /** Moves to the next field, and reports whether there is one. */
  next() {
    if (this.at === this.end) return false;
    const key = this.varint();
    this.field = key >>> 3;
    const kind = key & 7;
    if (kind === 0) {
      this.value = this.varint();
      return true;
    }
    const length = kind === 2 ? this.varint() : kind === 1 ? 8 : 4;
    this.value = this.at;
    this.at += length;
    if (!(this.at <= this.end)) throw new Error("a tile is cut short");
    return true;
  }

  nested() {
    return new Message(this.bytes, Math.min(this.value, this.at), this.at);
  }

  text() {
    return new TextDecoder().decode(this.bytes.subarray(this.value, this.at));
  }

  /** Reads one of a layer's values as an integer, which means something only if it is one. */
  integer() {
    return this.next() && this.field === 6 ? unzigzag(this.value) : this.value;
  }
}

/** @param {number} n */
const unzigzag = (n) => (n % 2 ? -(n + 1) / 2 : n / 2);

/** @param {Uint8Array} bytes */
export function readTile(bytes) {
  /** @type {Marks} */
  const marks = { x: [], y: [], count: [] };
  for (const tile = new Message(bytes, 0, bytes.length); tile.next(); ) {
    if (tile.field === 3) readLayer(tile.nested(), marks);
  }
  return marks;
}

/**
 * @param {Message} layer
 * @param {Marks} marks
 */
function readLayer(layer, marks) {
  const [features, keys, values] = [/** @type {Message[]} */ ([]), /** @type {string[]} */ ([]), /** @type {number[]} */ ([])];
  let extent = 4096;
  while (layer.next()) {
    if (layer.field === 2) features.push(layer.nested());
    if (layer.field === 3) keys.push(layer.text());
    if (layer.field === 4) values.push(layer.nested().integer());
    if (layer.field === 5) extent = layer.value;
  }
  for (const feature of features) {
    let [x, y, count] = [0, 0, 1];
    while (feature.next()) {
      const list = feature.nested();
      while (feature.field === 2 && list.at < list.end) {
        const [key, value] = [keys[list.varint()], values[list.varint()]];
        if (key === "count") count = value;
      }
      if (feature.field === 4) [, x, y] = [list.varint(), unzigzag(list.varint()), unzigzag(list.varint())];
    }
    marks.x.push(x / extent);
    marks.y.push(y / extent);
    marks.count.push(count);
  }
}
