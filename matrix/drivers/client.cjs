// Carries out the workload's steps with LanceDB for Node, on default handles.
const readline = require("node:readline");
const lancedb = require("@lancedb/lancedb");
const arrow = require("apache-arrow");

const schema = new arrow.Schema([
  new arrow.Field("id", new arrow.Int64(), true),
  new arrow.Field("stamp", new arrow.Int64(), true),
  new arrow.Field("tag", new arrow.Utf8(), true),
  new arrow.Field("text", new arrow.Utf8(), true),
  new arrow.Field("vector", new arrow.FixedSizeList(4, new arrow.Field("item", new arrow.Float32(), true)), true),
]);
const all = 1_000_000;
const handles = new Map();

function rows(step) {
  const records = step.rows.map((row) => ({ ...row, id: BigInt(row.id), stamp: BigInt(row.stamp) }));
  return lancedb.makeArrowTable(records, { schema });
}

async function ids(query) {
  const found = await query.select(["id"]).limit(all).toArrow();
  return Array.from(found.getChild("id"), String);
}

async function scan(table) {
  const found = await table.query().limit(all).toArray();
  return found.map((row) => [row.id, row.stamp, row.tag, row.text, ...row.vector].join(" "));
}

async function nearest(table, step) {
  let query = table.vectorSearch(step.vector).nprobes(256).refineFactor(20).limit(10);
  if (step.where) {
    query = query.where(step.where);
  }
  const found = await query.toArray();
  return found.map((row) => `${row.id} ${row._distance.toFixed(0)}`);
}

async function buildIndices(table) {
  await table.createIndex("text", { config: lancedb.Index.fts() });
  await table.createIndex("id", { config: lancedb.Index.btree() });
  await table.createIndex("tag", { config: lancedb.Index.bitmap() });
  await table.createIndex("vector", { config: lancedb.Index.ivfPq({ numPartitions: 2, numSubVectors: 4 }) });
}

async function handle(step) {
  if (step.fresh) {
    const db = await lancedb.connect(step.dir);
    return db.openTable("t");
  }
  return handles.get(step.dir);
}

async function run(step) {
  if (step.op === "create") {
    const db = await lancedb.connect(step.dir);
    handles.set(step.dir, await db.createTable("t", rows(step)));
    return [];
  }
  const table = await handle(step);
  switch (step.op) {
    case "add":
      await table.add(rows(step));
      return [];
    case "update":
      await table.update({ where: step.where, values: { tag: step.text } });
      return [];
    case "delete":
      await table.delete(step.where);
      return [];
    case "upsert":
      await table.mergeInsert("id").whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(rows(step));
      return [];
    case "index":
      await buildIndices(table);
      return [];
    case "optimize":
      await table.optimize();
      return [];
    case "count":
      return [String(await table.countRows(step.where))];
    case "scan":
      return scan(table);
    case "filter":
      return ids(table.query().where(step.where));
    case "match":
      return ids(table.query().fullTextSearch(step.text));
    case "nearest":
      return nearest(table, step);
    default:
      throw new Error(`unknown step ${step.op}`);
  }
}

async function serve() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    try {
      console.log(JSON.stringify({ values: await run(JSON.parse(line)) }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  }
}

serve();
