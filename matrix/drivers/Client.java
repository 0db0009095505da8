import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.arrow.c.ArrowArrayStream;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.Float4Vector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.FixedSizeListVector;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.arrow.vector.util.Text;
import org.lance.Dataset;
import org.lance.Fragment;
import org.lance.WriteParams.WriteMode;
import org.lance.index.DistanceType;
import org.lance.index.Index;
import org.lance.index.IndexOptions;
import org.lance.index.IndexParams;
import org.lance.index.IndexType;
import org.lance.index.OptimizeOptions;
import org.lance.index.scalar.ScalarIndexParams;
import org.lance.index.vector.VectorIndexParams;
import org.lance.ipc.FullTextQuery;
import org.lance.ipc.LanceScanner;
import org.lance.ipc.Query;
import org.lance.ipc.ScanOptions;
import org.lance.merge.MergeInsertParams;

/** Carries out the workload's steps with Lance for the JVM. A handle moves on only when it commits. */
public class Client {
  static final int DIMENSIONS = 4;
  static final ObjectMapper JSON = new ObjectMapper();
  static final BufferAllocator ALLOCATOR = new RootAllocator();
  static final Map<String, Dataset> HANDLES = new HashMap<>();
  static final Field ITEM = Field.nullable("item", new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE));
  static final Schema SCHEMA = new Schema(List.of(
      Field.nullable("id", new ArrowType.Int(64, true)),
      Field.nullable("stamp", new ArrowType.Int(64, true)),
      Field.nullable("tag", new ArrowType.Utf8()),
      Field.nullable("text", new ArrowType.Utf8()),
      new Field("vector", FieldType.nullable(new ArrowType.FixedSizeList(DIMENSIONS)), List.of(ITEM))));

  public static void main(String[] args) throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      Map<String, Object> answer = new HashMap<>();
      try {
        answer.put("values", run(JSON.readTree(line)));
      } catch (Exception error) {
        answer.put("error", error.toString());
      }
      System.out.println(JSON.writeValueAsString(answer));
    }
  }

  static List<String> run(JsonNode step) throws Exception {
    String uri = step.get("dir").asText() + "/t.lance";
    String where = step.path("where").asText();
    String text = step.path("text").asText();
    Dataset table = step.path("fresh").asBoolean() ? Dataset.open(uri, ALLOCATOR) : HANDLES.get(uri);
    switch (step.get("op").asText()) {
      case "create" -> HANDLES.put(uri, write(uri, WriteMode.CREATE, step.get("rows")));
      case "add" -> HANDLES.put(uri, write(uri, WriteMode.APPEND, step.get("rows")));
      case "update" -> HANDLES.put(uri, update(table, where, text));
      case "upsert" -> HANDLES.put(uri, upsert(table, step.get("rows")));
      case "delete" -> table.delete(where);
      case "index" -> buildIndices(table);
      case "optimize" -> {
        table.compact();
        table.optimizeIndices(OptimizeOptions.builder().build());
      }
      case "count" -> {
        return List.of(String.valueOf(table.countRows(where)));
      }
      case "scan" -> {
        return read(table, new ScanOptions.Builder()).stream().map(Object::toString).toList();
      }
      case "filter" -> {
        return ids(table, new ScanOptions.Builder().filter(where));
      }
      case "match" -> {
        return ids(table, new ScanOptions.Builder().fullTextQuery(FullTextQuery.match(text, "text")));
      }
      case "nearest" -> {
        return nearest(table, JSON.treeToValue(step.get("vector"), float[].class), where);
      }
      default -> throw new IllegalArgumentException("unknown step " + step.get("op"));
    }
    return List.of();
  }

  static ArrowReader reader(JsonNode rows) throws Exception {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (VectorSchemaRoot batch = VectorSchemaRoot.create(SCHEMA, ALLOCATOR);
        ArrowStreamWriter writer = new ArrowStreamWriter(batch, null, bytes)) {
      batch.allocateNew();
      FixedSizeListVector vectors = (FixedSizeListVector) batch.getVector("vector");
      for (int i = 0; i < rows.size(); i++) {
        JsonNode row = rows.get(i);
        ((BigIntVector) batch.getVector("id")).setSafe(i, row.get("id").asLong());
        ((BigIntVector) batch.getVector("stamp")).setSafe(i, row.get("stamp").asLong());
        ((VarCharVector) batch.getVector("tag")).setSafe(i, new Text(row.get("tag").asText()));
        ((VarCharVector) batch.getVector("text")).setSafe(i, new Text(row.get("text").asText()));
        vectors.setNotNull(i);
        for (int j = 0; j < DIMENSIONS; j++) {
          ((Float4Vector) vectors.getDataVector()).setSafe(i * DIMENSIONS + j, row.get("vector").get(j).floatValue());
        }
      }
      batch.setRowCount(rows.size());
      writer.writeBatch();
    }
    return new ArrowStreamReader(new ByteArrayInputStream(bytes.toByteArray()), ALLOCATOR);
  }

  static Dataset write(String uri, WriteMode mode, JsonNode rows) throws Exception {
    return Dataset.write().allocator(ALLOCATOR).reader(reader(rows)).uri(uri).mode(mode).execute();
  }

  static Dataset upsert(Dataset table, JsonNode rows) throws Exception {
    MergeInsertParams params = new MergeInsertParams(List.of("id")).withMatchedUpdateAll();
    try (ArrowArrayStream stream = ArrowArrayStream.allocateNew(ALLOCATOR)) {
      Data.exportArrayStream(ALLOCATOR, reader(rows), stream);
      return table.mergeInsert(params, stream).dataset();
    }
  }

  // This release has no update by a predicate.
  static Dataset update(Dataset table, String where, String tag) throws Exception {
    List<Map<String, Object>> rows = read(table, new ScanOptions.Builder().filter(where));
    for (Map<String, Object> row : rows) {
      row.put("tag", tag);
    }
    return upsert(table, JSON.valueToTree(rows));
  }

  static IndexParams scalar(String type, String json) {
    return IndexParams.builder().setScalarIndexParams(ScalarIndexParams.create(type, json)).build();
  }

  static void buildIndices(Dataset table) {
    IndexParams text = scalar("inverted", "{\"base_tokenizer\": \"simple\", \"language\": \"English\", \"stem\": true}");
    table.createIndex(List.of("text"), IndexType.INVERTED, Optional.empty(), text, true);
    table.createIndex(List.of("id"), IndexType.BTREE, Optional.empty(), scalar("btree", "{}"), true);
    IndexParams vector = IndexParams.builder().setVectorIndexParams(VectorIndexParams.ivfPq(2, 8, 4, DistanceType.L2, 10)).build();
    table.createIndex(List.of("vector"), IndexType.IVF_PQ, Optional.empty(), vector, true);
    buildZonemap(table);
  }

  // One segment for each half of the fragments, as a distributed build leaves it.
  static void buildZonemap(Dataset table) {
    List<Integer> fragments = table.getFragments().stream().map(Fragment::getId).toList();
    int half = fragments.size() / 2;
    List<Index> segments = new ArrayList<>();
    for (List<Integer> part : List.of(fragments.subList(0, half), fragments.subList(half, fragments.size()))) {
      IndexParams params = scalar("zonemap", "{\"rows_per_zone\": 64}");
      IndexOptions.Builder options = IndexOptions.builder(List.of("stamp"), IndexType.ZONEMAP, params);
      segments.add(table.createIndex(options.withIndexName("stamp_idx").replace(true).withFragmentIds(part).build()));
    }
    table.commitExistingIndexSegments("stamp_idx", "stamp", segments);
  }

  static List<Map<String, Object>> read(Dataset table, ScanOptions.Builder options) throws Exception {
    List<Map<String, Object>> rows = new ArrayList<>();
    try (LanceScanner scanner = table.newScan(options.build());
        ArrowReader reader = scanner.scanBatches()) {
      while (reader.loadNextBatch()) {
        VectorSchemaRoot batch = reader.getVectorSchemaRoot();
        for (int i = 0; i < batch.getRowCount(); i++) {
          Map<String, Object> row = new HashMap<>();
          for (FieldVector column : batch.getFieldVectors()) {
            Object value = column.getObject(i);
            row.put(column.getName(), value instanceof Text ? value.toString() : value);
          }
          rows.add(row);
        }
      }
    }
    return rows;
  }

  static List<String> ids(Dataset table, ScanOptions.Builder options) throws Exception {
    return read(table, options.columns(List.of("id"))).stream().map(row -> row.get("id").toString()).toList();
  }

  static List<String> nearest(Dataset table, float[] key, String where) throws Exception {
    Query query = new Query.Builder().setColumn("vector").setKey(key).setK(10).setNprobes(256).setRefineFactor(20).build();
    ScanOptions.Builder options = new ScanOptions.Builder().nearest(query);
    if (!where.isEmpty()) {
      options.filter(where).prefilter(true);
    }
    return read(table, options).stream().map(row -> row.get("id") + " " + row.get("_distance")).toList();
  }
}
