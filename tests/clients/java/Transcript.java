import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/** Prints what a server answers, in a form that can be compared with another server's. */
final class Transcript {
  private Transcript() {}

  interface Work {
    void run() throws SQLException;
  }

  static void show(Object... values) {
    System.out.println(Arrays.deepToString(values));
  }

  /** Prints the rows that are left, and closes the result. */
  static void showRows(ResultSet result) throws SQLException {
    try (result) {
      ResultSetMetaData columns = result.getMetaData();
      while (result.next()) {
        List<String> row = new ArrayList<>();
        for (int at = 1; at <= columns.getColumnCount(); at++) {
          Object value = result.getObject(at);
          Object text = value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value;
          row.add(columns.getColumnLabel(at) + "=" + text);
        }
        System.out.println(row);
      }
    }
  }

  static void showFailure(Work work) {
    try {
      work.run();
    } catch (SQLException error) {
      show(error.getClass().getSimpleName(), error.getSQLState());
      return;
    }
    throw new AssertionError("it succeeded");
  }
}
