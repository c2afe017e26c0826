//! Random queries. Each has one right answer as a multiset: whatever depends on order is ordered by
//! all its columns, and no expression can fail.

use super::schema::{Schema, Type};
use super::tape::Tape;

/// The columns that an expression may name.
pub(super) type Scope = Vec<(String, Type)>;

pub(super) struct Writer<'a> {
    schema: &'a Schema,
    pub(super) tape: Tape,
    /// The `WITH` queries in scope.
    named: Vec<(String, Vec<Type>)>,
    aliases: usize,
    prefers_monotone: bool,
}

/// The query that a tape describes, and the part of the tape that it used.
pub(super) fn write(schema: &Schema, tape: Tape) -> (String, Tape) {
    let mut writer = Writer::new(schema, tape);
    writer.prefers_monotone &= !writer.tape.one_in(4);
    let (types, depth) = (writer.types(), 1 + writer.tape.below(3));
    (writer.query(&types, &Scope::new(), depth), writer.tape.trimmed())
}

/// A small query for a view that others will read, and the types of its columns.
pub(super) fn write_view(schema: &Schema, tape: Tape) -> (String, Vec<Type>) {
    let mut writer = Writer { prefers_monotone: true, ..Writer::new(schema, tape) };
    let types = [vec![Type::Int], writer.types()].concat();
    (writer.monotone(&types, &Scope::new(), 1), types)
}

impl<'a> Writer<'a> {
    fn new(schema: &'a Schema, tape: Tape) -> Self {
        let prefers_monotone = schema.tables.iter().any(|table| table.is_append_only);
        Self { schema, tape, named: Vec::new(), aliases: 0, prefers_monotone }
    }

    /// A query whose columns `c0`, `c1` and so on have the given types.
    pub(super) fn query(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        if self.prefers_monotone && !self.tape.one_in(8) {
            return self.monotone(types, outer, depth);
        }
        let Some(inner) = depth.checked_sub(1) else { return self.select(types, outer, 0) };
        match self.tape.below(15) {
            0..=4 => self.select(types, outer, depth),
            5 | 6 => self.grouped(types, outer, inner),
            7 => {
                let operation = self.tape.pick(&[
                    "UNION ALL",
                    "UNION",
                    "EXCEPT",
                    "EXCEPT ALL",
                    "INTERSECT",
                    "INTERSECT ALL",
                ]);
                format!(
                    "({}) {operation} ({})",
                    self.query(types, outer, inner),
                    self.query(types, outer, inner)
                )
            }
            8 => self.first_rows(types, outer, inner),
            9..=11 => self.windowed(types, outer, inner),
            12 => {
                let (name, own) = (self.alias(), self.types());
                let value = self.query(&own, outer, inner);
                self.named.push((name.clone(), own));
                let body = self.select(types, outer, depth);
                self.named.pop();
                format!("SELECT * FROM (WITH {name} AS ({value}) {body}) w")
            }
            13 => self.recursive(types, outer, inner),
            _ => self.monotone(types, outer, depth),
        }
    }

    pub(super) fn types(&mut self) -> Vec<Type> {
        (0..=self.tape.below(3)).map(|_| self.tape.pick(&Type::MIX)).collect()
    }

    pub(super) fn select(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.from(outer, depth);
        let scope = widened(outer, &own);
        let distinct = if self.tape.one_in(6) { "DISTINCT " } else { "" };
        let items = list(types, |ty| self.expr(ty, &scope, depth));
        let filter = if self.tape.one_in(2) {
            format!(" WHERE {}", self.condition(&scope, depth))
        } else {
            String::new()
        };
        format!("SELECT {distinct}{items} FROM {from}{filter}")
    }

    fn from(&mut self, outer: &Scope, depth: usize) -> (String, Scope) {
        let (mut sql, mut own) = self.item(outer, depth);
        for _ in 0..self.tape.pick(&[0, 0, 1, 1, 2]).min(depth) {
            let kind = self.tape.pick(&[
                "JOIN",
                "LEFT JOIN",
                "JOIN",
                "RIGHT JOIN",
                "FULL JOIN",
                "JOIN LATERAL",
                "LEFT JOIN LATERAL",
            ]);
            let (item, added) = if kind.ends_with("LATERAL") {
                let types = self.types();
                self.derived(&types, &widened(outer, &own), depth - 1)
            } else {
                self.item(outer, depth)
            };
            let mut on =
                format!("{} = {}", self.expr(Type::Int, &own, 0), self.expr(Type::Int, &added, 0));
            own.extend(added);
            match self.tape.below(6) {
                4 => on += &format!(" AND {}", self.condition(&widened(outer, &own), depth - 1)),
                5 if kind != "FULL JOIN" => on = self.condition(&widened(outer, &own), depth - 1),
                _ => {}
            }
            sql = format!("{sql} {kind} {item} ON {on}");
        }
        (sql, own)
    }

    pub(super) fn item(&mut self, outer: &Scope, depth: usize) -> (String, Scope) {
        if depth > 0 && self.tape.one_in(4) {
            let types = self.types();
            return self.derived(&types, outer, depth - 1);
        }
        let tables = self
            .schema
            .tables
            .iter()
            .enumerate()
            .map(|(at, table)| (format!("t{at}"), table.types.clone()))
            .chain(self.schema.views.iter().cloned());
        let sources: Vec<_> = tables.chain(self.named.iter().cycle().take(3).cloned()).collect();
        let ((name, types), alias) = (self.tape.pick(&sources), self.alias());
        (format!("{name} {alias}"), columns(&alias, &types))
    }

    pub(super) fn derived(
        &mut self,
        types: &[Type],
        outer: &Scope,
        depth: usize,
    ) -> (String, Scope) {
        let alias = self.alias();
        (format!("({}) {alias}", self.query(types, outer, depth)), columns(&alias, types))
    }

    fn grouped(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.derived(&[types, &[Type::Int]].concat(), outer, depth);
        let keys: Scope = own.iter().filter(|_| self.tape.one_in(2)).cloned().collect();
        let items = list(types, |ty| match keys.iter().find(|key| key.1 == ty) {
            Some((key, _)) if !self.tape.one_in(3) => key.clone(),
            _ => format!("({})::{}", self.aggregate(ty, &own, Distinct::Allowed), ty.name()),
        });
        let names: Vec<_> = keys.iter().map(|key| key.0.as_str()).collect();
        let group = match self.tape.pick(&["", "", "", "ROLLUP", "CUBE"]) {
            _ if keys.is_empty() => String::new(),
            kind => format!(" GROUP BY {kind} ({})", names.join(", ")),
        };
        let having = if self.tape.one_in(4) {
            format!(
                " HAVING {} > {}",
                self.aggregate(Type::Int, &own, Distinct::Allowed),
                self.expr(Type::Int, outer, 0)
            )
        } else {
            String::new()
        };
        format!("SELECT {items} FROM {from}{group}{having}")
    }

    fn aggregate(&mut self, ty: Type, own: &Scope, distinct: Distinct) -> String {
        let of = |ty| {
            own.iter()
                .rfind(|column| column.1 == ty)
                .map(|column| column.0.clone())
                .unwrap_or_default()
        };
        let once =
            if distinct == Distinct::Allowed && self.tape.one_in(4) { "DISTINCT " } else { "" };
        let name = match ty {
            Type::Int => self.tape.pick(&["count", "sum", "min", "max", "bit_or"]),
            Type::Numeric => self.tape.pick(&["sum", "avg", "min", "max", "var_pop"]),
            Type::Bool => self.tape.pick(&["bool_and", "bool_or"]),
            Type::Text if distinct == Distinct::Allowed && self.tape.one_in(2) => {
                return format!("left(string_agg({once}{0}, ',' ORDER BY {0} DESC), 40)", of(ty));
            }
            Type::Text | Type::Date => self.tape.pick(&["min", "max"]),
        };
        let filter = if self.tape.one_in(5) {
            format!(" FILTER (WHERE {})", self.condition(own, 0))
        } else {
            String::new()
        };
        format!("{name}({once}{}){filter}", of(ty))
    }

    pub(super) fn first_rows(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.derived(types, outer, depth);
        let (order, first) = (self.order(&own), self.order(&own[..1]));
        let (count, offset) = (self.tape.below(4), self.tape.pick(&[0, 0, 1, 2]));
        let sql = match self.tape.below(4) {
            0 | 1 => format!("SELECT * FROM {from} ORDER BY {order} LIMIT {count} OFFSET {offset}"),
            2 => format!(
                "SELECT * FROM {from} ORDER BY {first} FETCH FIRST {} ROWS WITH TIES",
                count + 1
            ),
            _ => format!("SELECT DISTINCT ON ({}) * FROM {from} ORDER BY {order}", own[0].0),
        };
        format!("SELECT * FROM ({sql}) f")
    }

    fn windowed(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.derived(&[types, &[Type::Int]].concat(), outer, depth);
        let partition = if self.tape.one_in(2) {
            format!("PARTITION BY {} ", self.tape.pick(&own).0)
        } else {
            String::new()
        };
        // Under a partial order, only what treats peers alike has one answer.
        let total = !self.tape.one_in(3);
        let order = self.order(if total { &own } else { &own[own.len() - 1..] });
        let mut value = own.iter();
        let mut items = list(types, |ty| {
            let value = &value.next().unwrap().0;
            let frame = self.frame(total);
            let call = match self.tape.below(6) {
                0 => return value.clone(),
                1 if total => format!(
                    "{}({value}, {}) OVER w",
                    self.tape.pick(&["lag", "lead"]),
                    self.tape.below(3)
                ),
                2 if total => format!(
                    "{}({value}) OVER (w {frame})",
                    self.tape.pick(&["first_value", "last_value"])
                ),
                3 if ty == Type::Int && total => {
                    format!("{} OVER w", self.tape.pick(&["row_number()", "ntile(3)"]))
                }
                3 if ty == Type::Int => {
                    format!("{} OVER w", self.tape.pick(&["rank()", "dense_rank()"]))
                }
                _ => format!("{} OVER (w {frame})", self.aggregate(ty, &own, Distinct::Refused)),
            };
            format!("({call})::{}", ty.name())
        });
        let mut filter = String::new();
        if self.tape.one_in(4) {
            items +=
                if total { ", row_number() OVER w AS place" } else { ", rank() OVER w AS place" };
            filter = format!(
                " WHERE place {} {}",
                self.tape.pick(&["<=", "=", "<"]),
                1 + self.tape.below(3)
            );
        }
        let names: Vec<_> = (0..types.len()).map(|at| format!("c{at}")).collect();
        format!(
            "SELECT {} FROM (SELECT {items} FROM {from} WINDOW w AS ({partition}ORDER BY {order})) w{filter}",
            names.join(", ")
        )
    }

    fn frame(&mut self, total: bool) -> String {
        let unit = self.tape.pick(&["GROUPS", if total { "ROWS" } else { "RANGE" }]);
        let bounds = [
            "UNBOUNDED PRECEDING",
            "2 PRECEDING",
            "1 PRECEDING",
            "CURRENT ROW",
            "1 FOLLOWING",
            "2 FOLLOWING",
            "UNBOUNDED FOLLOWING",
        ];
        let start = self.tape.below(6);
        let end = self.tape.pick(&bounds[start.max(1)..]);
        let exclusion = self.tape.pick(&[
            "",
            "",
            "",
            " EXCLUDE CURRENT ROW",
            " EXCLUDE GROUP",
            " EXCLUDE TIES",
        ]);
        format!("{unit} BETWEEN {} AND {end}{exclusion}", bounds[start])
    }

    fn recursive(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (name, own) = (self.alias(), [Type::Int, Type::Int]);
        let seeds = self.query(&own, outer, depth);
        let (item, added) = self.item(outer, depth);
        let scope = widened(&columns(&name, &own), &added);
        let next = self.expr(Type::Int, &scope, 0);
        let join = self.tape.pick(&["JOIN", "LEFT JOIN"]);
        let on = format!("{name}.c0 = {}", self.expr(Type::Int, &added, 0));
        let step = if self.tape.one_in(2) {
            format!(
                "UNION ALL SELECT {next}, {name}.c1 + 1 FROM {name} {join} {item} ON {on} WHERE {name}.c1 BETWEEN 0 AND 2"
            )
        } else {
            format!("UNION SELECT ({next}) % 5, {name}.c1 FROM {name} {join} {item} ON {on}")
        };
        let items = list(types, |ty| self.expr(ty, &columns(&name, &own), 0));
        format!(
            "SELECT * FROM (WITH RECURSIVE {name} (c0, c1) AS (({seeds}) {step}) SELECT {items} FROM {name}) r"
        )
    }

    fn order(&mut self, columns: &[(String, Type)]) -> String {
        let key = |(name, _): &(String, Type)| {
            format!("{name}{}", self.tape.pick(&["", " DESC", " NULLS FIRST", " DESC NULLS LAST"]))
        };
        columns.iter().map(key).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("a{}", self.aliases)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Distinct {
    Allowed,
    Refused,
}

pub(super) fn list(types: &[Type], mut item: impl FnMut(Type) -> String) -> String {
    types
        .iter()
        .enumerate()
        .map(|(at, &ty)| format!("{} AS c{at}", item(ty)))
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn columns(alias: &str, types: &[Type]) -> Scope {
    types.iter().enumerate().map(|(at, &ty)| (format!("{alias}.c{at}"), ty)).collect()
}

/// The nearer columns count twice, so that they are chosen more often.
fn widened(outer: &Scope, own: &Scope) -> Scope {
    [&own[..], own, outer].concat()
}
