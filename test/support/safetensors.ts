/** A safetensors file of float32 tensors, each with its shape and the value at each flat index. */
export function safetensorsOf(
  tensors: Record<string, [shape: number[], valueAt: (index: number) => number]>,
): Buffer {
  const header: Record<string, unknown> = {};
  let end = 0;
  const data = Object.entries(tensors).map(([key, [shape, valueAt]]) => {
    const length = shape.reduce((product, size) => product * size, 1);
    header[key] = { dtype: 'F32', shape, data_offsets: [end, (end += 4 * length)] };
    return Buffer.from(Float32Array.from({ length }, (_, index) => valueAt(index)).buffer);
  });
  const text = Buffer.from(JSON.stringify(header));
  const size = Buffer.alloc(8);
  size.writeBigUInt64LE(BigInt(text.length));
  return Buffer.concat([size, text, ...data]);
}
