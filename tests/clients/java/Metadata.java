import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Set;
import java.util.TreeSet;

/** What JDBC learns of a schema. Every server must make it print the same. */
final class Metadata {
  private static final String SCHEMA =
      """
      CREATE SCHEMA shop;
      CREATE TABLE shop.customers (
        id serial PRIMARY KEY, email varchar(80) NOT NULL UNIQUE, born date, tags text[]);
      CREATE TABLE shop.orders (
        customer int REFERENCES shop.customers ON DELETE CASCADE,
        number bigint GENERATED ALWAYS AS IDENTITY,
        total numeric(10, 2) NOT NULL DEFAULT 0, placed timestamptz(3), paid boolean DEFAULT false,
        PRIMARY KEY (customer, number));
      CREATE INDEX by_total ON shop.orders (total, placed);
      CREATE VIEW shop.unpaid AS SELECT customer, total FROM shop.orders WHERE NOT paid;
      CREATE MATERIALIZED VIEW shop.spent AS
        SELECT customer, sum(total) AS total FROM shop.orders GROUP BY customer;
      """;

  /** PostgreSQL has many more, with one for each of its own tables. */
  private static final Set<String> COMMON_TYPES =
      Set.of(
          "bool", "bytea", "date", "float4", "float8", "int2", "int4", "int8", "interval", "jsonb",
          "numeric", "serial", "text", "time", "timestamp", "timestamptz", "uuid", "varchar", "_int4");

  private Metadata() {}

  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0]);
        Statement statement = connection.createStatement()) {
      statement.execute(SCHEMA);
      DatabaseMetaData about = connection.getMetaData();
      showSchemas(about);
      Transcript.showRows(about.getTables(null, "shop", "%", null));
      Transcript.showRows(about.getColumns(null, "shop", "%", "%"));
      Transcript.showRows(about.getPrimaryKeys(null, "shop", "orders"));
      Transcript.showRows(about.getImportedKeys(null, "shop", "orders"));
      showIndexes(about);
      showTypes(about);
      showStatement(connection);
    }
  }

  /** Leaves out the schema that only Tidewell has. */
  private static void showSchemas(DatabaseMetaData about) throws SQLException {
    try (ResultSet schema = about.getSchemas()) {
      while (schema.next()) {
        String name = schema.getString("TABLE_SCHEM");
        if (!name.equals("tidewell")) {
          Transcript.show(name);
        }
      }
    }
  }

  /** Leaves out the counts of pages and rows, which depend on how an index is stored. */
  private static void showIndexes(DatabaseMetaData about) throws SQLException {
    try (ResultSet index = about.getIndexInfo(null, "shop", "orders", false, true)) {
      while (index.next()) {
        Transcript.show(
            index.getString("INDEX_NAME"), index.getBoolean("NON_UNIQUE"), index.getInt("TYPE"),
            index.getInt("ORDINAL_POSITION"), index.getString("COLUMN_NAME"),
            index.getString("ASC_OR_DESC"), index.getString("FILTER_CONDITION"));
      }
    }
  }

  private static void showTypes(DatabaseMetaData about) throws SQLException {
    Set<String> sorted = new TreeSet<>();
    try (ResultSet type = about.getTypeInfo()) {
      while (type.next()) {
        String name = type.getString("TYPE_NAME");
        if (COMMON_TYPES.contains(name)) {
          sorted.add(name + " " + type.getInt("DATA_TYPE") + " " + type.getInt("PRECISION"));
        }
      }
    }
    sorted.forEach(System.out::println);
  }

  private static void showStatement(Connection connection) throws SQLException {
    String sql =
        "SELECT customer, email, born, tags, total AS amount, placed, number + 1 FROM shop.customers"
            + " JOIN shop.orders ON customer = id WHERE email = ? AND total > ?";
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      ResultSetMetaData columns = statement.getMetaData();
      for (int at = 1; at <= columns.getColumnCount(); at++) {
        Transcript.show(
            columns.getColumnLabel(at), columns.getColumnType(at), columns.getColumnTypeName(at),
            columns.getColumnClassName(at), columns.getPrecision(at), columns.getScale(at));
      }
      ParameterMetaData parameters = statement.getParameterMetaData();
      for (int at = 1; at <= parameters.getParameterCount(); at++) {
        Transcript.show(parameters.getParameterType(at), parameters.getParameterTypeName(at));
      }
    }
  }
}
