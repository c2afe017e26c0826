//! The graph's tables and view, the statements that write them, and the view's rows as answers.

use anyhow::Result;
use tokio_postgres::Row;

use super::generate::{Update, Writes};
use super::model::{BASE_RANK, Digest, Edge, Ids, Query, REACHED, weight};
use crate::harness::wire::CopyData;

const COMPONENTS: &str = "\
WITH MUTUALLY RECURSIVE
  links (src bigint, dst bigint) AS (SELECT src, dst FROM edges UNION ALL SELECT dst, src FROM edges),
  label (node bigint, component bigint) AS (
    SELECT node, min(component) FROM (
      SELECT src AS node, src AS component FROM links
      UNION ALL
      SELECT links.dst, label.component FROM label JOIN links ON links.src = label.node
    ) candidates GROUP BY node)
SELECT node, component FROM label";

const REACHABLE: &str = "\
WITH RECURSIVE reached (node) AS (
  SELECT node FROM roots
  UNION
  SELECT edges.dst FROM reached JOIN edges ON edges.src = reached.node)
SELECT node FROM reached";

const DISTANCES: &str = "\
WITH MUTUALLY RECURSIVE
  best (node bigint, distance bigint) AS (
    SELECT node, min(distance) FROM (
      SELECT node, 0 AS distance FROM roots
      UNION ALL
      SELECT edges.dst, best.distance + edges.weight FROM best JOIN edges ON edges.src = best.node
    ) candidates GROUP BY node)
SELECT node, distance FROM best";

/// A node keeps a base of its own, and gives 85% of its rank to its successors in equal whole shares.
fn ranks(rounds: u32) -> String {
    format!(
        "WITH nodes AS (SELECT src AS node FROM edges UNION SELECT dst FROM edges),
  degrees AS (SELECT src AS node, count(*) AS degree FROM edges GROUP BY src)
SELECT * FROM (
  WITH MUTUALLY RECURSIVE (RETURN AT RECURSION LIMIT {rounds})
    ranks (node bigint, rank bigint) AS (
      SELECT node, sum(share)::bigint FROM (
        SELECT node, {BASE_RANK} AS share FROM nodes
        UNION ALL
        SELECT dst, share FROM (SELECT node, rank * 85 / (100 * degree) AS share
          FROM ranks JOIN degrees USING (node)) shares JOIN edges ON src = node
      ) gifts GROUP BY node)
  SELECT * FROM ranks) result"
    )
}

const TRIANGLES: &str = "\
SELECT a.src AS node, count(*) FROM edges a
  JOIN edges b ON b.src = a.dst JOIN edges c ON c.src = b.dst AND c.dst = a.src GROUP BY 1";

/// An edge is cut if its ends differ in the least node that reaches them, along the edges and then
/// against them, until none does.
fn strong_components() -> String {
    let least = |edges: &str| {
        format!(
            "WITH MUTUALLY RECURSIVE label (node bigint, least bigint) AS (
    SELECT node, min(least) FROM (
      SELECT dst AS node, dst AS least FROM {edges}
      UNION ALL
      SELECT dst, least FROM label JOIN {edges} ON src = node) offers GROUP BY node)
    SELECT * FROM label"
        )
    };
    let turned = |edges: &str, labels: &str| {
        format!(
            "SELECT dst, src FROM {edges} JOIN {labels} a ON a.node = src JOIN {labels} b ON b.node = dst AND b.least = a.least"
        )
    };
    format!(
        "WITH MUTUALLY RECURSIVE
  live (src bigint, dst bigint) AS (SELECT src, dst FROM edges EXCEPT ALL SELECT * FROM cut),
  along (node bigint, least bigint) AS ({}),
  back (src bigint, dst bigint) AS ({}),
  against (node bigint, least bigint) AS ({}),
  cut (src bigint, dst bigint) AS (SELECT src, dst FROM edges EXCEPT ALL {})
SELECT * FROM along",
        least("live"),
        turned("live", "along"),
        least("back"),
        turned("back", "against"),
    )
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Schema")]
pub(crate) struct SchemaOptions {
    /// Declare the tables append-only; updates then only add edges
    #[arg(long)]
    append_only: bool,
    /// Give the edges no primary key
    #[arg(long, requires = "append_only")]
    keyless: bool,
    /// Plan the view with or without lattices and fixed-point kernels
    #[arg(long, value_enum, default_value_t)]
    lattice_paths: Switch,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Switch {
    #[default]
    On,
    Off,
}

impl SchemaOptions {
    /// With no kernel, which is how a cluster plans a loop.
    pub(crate) fn by_rounds() -> Self {
        Self { lattice_paths: Switch::Off, ..Self::default() }
    }

    pub(crate) fn writes(&self) -> Writes {
        if self.append_only { Writes::Append } else { Writes::Replace }
    }

    pub(crate) fn describe(&self) -> String {
        let words = [
            (!self.append_only, "with deletes"),
            (self.append_only, "append-only"),
            (self.keyless, "no primary key"),
            (self.lattice_paths == Switch::Off, "lattice paths off"),
        ];
        words.iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    pub(crate) query: &'a Query,
    pub(crate) ids: &'a Ids,
    pub(crate) options: &'a SchemaOptions,
}

impl Schema<'_> {
    /// Creates the tables, and prepares the session for the view.
    pub(crate) fn setup(&self) -> String {
        let SchemaOptions { append_only, keyless, lattice_paths } = *self.options;
        let columns = self.list(|name, _| format!("{name} bigint"));
        let key = if keyless { "" } else { ", PRIMARY KEY (src, dst)" };
        let with = if append_only { " WITH (append_only = true)" } else { "" };
        let mut sql = format!("CREATE TABLE edges ({columns}{key}){with};");
        if self.query.roots().is_some() {
            sql += &format!("CREATE TABLE roots (node bigint PRIMARY KEY){with};");
        }
        if matches!(self.query, Query::Triangles) {
            sql += "CREATE INDEX ON edges (dst, src);";
        }
        if lattice_paths == Switch::Off {
            sql += "SET lattice_paths = off;";
        }
        sql
    }

    pub(crate) fn view(&self) -> &'static str {
        match self.query {
            Query::Components => "components",
            Query::Reach { .. } => "reachable",
            Query::Paths { .. } => "distances",
            Query::Ranks { .. } => "ranks",
            Query::Triangles => "triangles",
            Query::Strong => "strong_components",
        }
    }

    pub(crate) fn definition(&self) -> String {
        match self.query {
            Query::Components => COMPONENTS.to_owned(),
            Query::Reach { .. } => REACHABLE.to_owned(),
            Query::Paths { .. } => DISTANCES.to_owned(),
            Query::Ranks { rounds } => ranks(*rounds),
            Query::Triangles => TRIANGLES.to_owned(),
            Query::Strong => strong_components(),
        }
    }

    /// The statement for one update, which takes its [`Self::parameters`].
    pub(crate) fn update(&self) -> String {
        if self.options.append_only {
            return format!("INSERT INTO edges VALUES ({})", self.list(|_, at| format!("${at}")));
        }
        let (set, last) = (self.list(|name, at| format!("{name} = ${at}")), self.columns().len());
        format!("UPDATE edges SET {set} WHERE src = ${} AND dst = ${}", last + 1, last + 2)
    }

    pub(crate) fn parameters(&self, update: &Update) -> Vec<i64> {
        let mut values = self.weighted(update.added)[..self.columns().len()].to_vec();
        values.extend(update.removed.into_iter().flat_map(|edge| self.ids.pair(edge)));
        values
    }

    pub(crate) fn copy_data(&self, edges: impl Iterator<Item = Edge>) -> CopyData {
        match self.query {
            Query::Paths { .. } => CopyData::of_integers(edges.map(|edge| self.weighted(edge))),
            _ => CopyData::of_integers(edges.map(|edge| self.ids.pair(edge))),
        }
    }

    /// Adds a row of the view, which starts at `first_column`, to a digest.
    pub(crate) fn count(
        &self,
        digest: &mut Digest,
        row: &Row,
        first_column: usize,
        diff: i64,
    ) -> Result<()> {
        let node = self.ids.node(row.try_get(first_column)?)?;
        let label = match self.query {
            Query::Components | Query::Strong => self.ids.node(row.try_get(first_column + 1)?)?,
            Query::Reach { .. } => REACHED,
            Query::Paths { .. } | Query::Ranks { .. } | Query::Triangles => {
                row.try_get::<_, i64>(first_column + 1)?.try_into()?
            }
        };
        digest.update(node, label, diff);
        Ok(())
    }

    fn columns(&self) -> &'static [&'static str] {
        match self.query {
            Query::Paths { .. } => &["src", "dst", "weight"],
            _ => &["src", "dst"],
        }
    }

    /// An item for each column of the edges, given its name and its position from 1.
    fn list(&self, item: impl Fn(&str, usize) -> String) -> String {
        let items = self.columns().iter().zip(1..).map(|(name, at)| item(name, at));
        items.collect::<Vec<_>>().join(", ")
    }

    fn weighted(&self, edge: Edge) -> [i64; 3] {
        let [src, dst] = self.ids.pair(edge);
        [src, dst, weight(edge).into()]
    }
}
