import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

class Follow {
  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0]);
        Statement statement = connection.createStatement()) {
      connection.setAutoCommit(false);
      statement.execute("DECLARE changes CURSOR FOR SUBSCRIBE totals");
      while (true) {
        // FETCH waits for one row, and then returns all that are ready.
        try (ResultSet rows = statement.executeQuery("FETCH ALL changes")) {
          while (rows.next()) {
            long diff = rows.getLong("_diff");
            System.out.println(diff + " " + rows.getString("item") + " " + rows.getLong("total"));
          }
        }
      }
    }
  }
}
