//! Random queries of the shapes that can run on lattices or kernels. Near misses are among them on
//! purpose: a threshold may face the wrong way, and any filter may read a value that grows.

use super::query::{Scope, Writer, columns, list};
use super::schema::Type;

impl Writer<'_> {
    /// Like [`Self::query`].
    pub(super) fn monotone(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.select(types, outer, 0) };
        match self.tape.below(12) {
            0..=2 => self.matched(types, outer, depth),
            3..=6 => self.merged(types, outer, inner),
            7 => {
                let operation = self.tape.pick(&["UNION", "UNION ALL", "INTERSECT"]);
                let [left, right] = [(); 2].map(|()| self.query(types, outer, inner));
                format!("({left}) {operation} ({right})")
            }
            8 => self.first_rows(types, outer, inner),
            _ => self.paths(types, outer, inner),
        }
    }

    /// A join or a semi-join.
    fn matched(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (left, mut scope) = self.item(outer, depth);
        let (right, added) = self.item(outer, depth);
        let [mine, theirs] = [&scope, &added].map(|scope| self.expr(Type::Int, scope, 0));
        let mut from = match self.tape.below(4) {
            2 => format!("{left} WHERE EXISTS (SELECT FROM {right} WHERE {mine} = {theirs})"),
            3 => format!("{left} WHERE {mine} IN (SELECT {theirs} FROM {right})"),
            _ => {
                scope.extend(added);
                format!("{left} JOIN {right} ON {mine} = {theirs}")
            }
        };
        if self.tape.one_in(3) {
            from += &format!(" AND {}", self.condition(&scope, 0));
        }
        let distinct = if self.tape.one_in(3) { "DISTINCT " } else { "" };
        format!("SELECT {distinct}{} FROM {from}", list(types, |ty| self.expr(ty, &scope, 0)))
    }

    /// Groups, with aggregates that move one way as rows come.
    fn merged(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (from, own) = self.derived(&[types, &[Type::Int, Type::Int]].concat(), outer, depth);
        let (key, measure) = (&own[types.len()].0, &own[types.len() + 1].0);
        let mut keys: Vec<&str> = if self.tape.one_in(3) { Vec::new() } else { vec![key] };
        let mut values = own.iter();
        let items = list(types, |ty| {
            let value = &values.next().unwrap().0;
            if self.tape.one_in(3) {
                keys.push(value);
                return value.clone();
            }
            let name = match ty {
                Type::Int => self.tape.pick(&["min", "max", "count", "bit_or", "bit_and"]),
                Type::Bool => self.tape.pick(&["bool_or", "bool_and"]),
                _ => self.tape.pick(&["min", "max"]),
            };
            let once = if self.tape.one_in(4) { "DISTINCT " } else { "" };
            format!("{name}({once}{value})::{}", ty.name())
        });
        let mut sql = format!("SELECT {items} FROM {from}");
        if !keys.is_empty() {
            sql += &format!(" GROUP BY {}", keys.join(", "));
        }
        if self.tape.one_in(2) {
            let (call, toward) = self.tape.pick(&[
                ("count(*)".to_owned(), [">=", ">"]),
                (format!("count(DISTINCT {measure})"), [">=", ">"]),
                (format!("max({measure})"), [">=", ">"]),
                (format!("min({measure})"), ["<=", "<"]),
            ]);
            let signs = if self.tape.one_in(5) { &["=", "<", ">", "<>"] } else { &toward[..] };
            sql += &format!(" HAVING {call} {} {}", self.tape.pick(signs), self.tape.below(4));
        }
        sql
    }

    /// A value that travels along edges, and perhaps its least or greatest at each node.
    fn paths(&mut self, types: &[Type], outer: &Scope, depth: usize) -> String {
        let (name, pair) = (self.alias(), [Type::Int; 2]);
        let (from, own) = self.item(outer, depth);
        let [src, dst, weight] = [(); 3].map(|()| self.expr(Type::Int, &own, 0));
        let mut edges = format!("SELECT {src}, {dst}, {weight} % 7 FROM {from}");
        if self.tape.one_in(3) {
            edges += &format!(" UNION ALL SELECT {dst}, {src}, {weight} % 7 FROM {from}");
        }
        let seeds = match self.tape.below(3) {
            0 => "SELECT src, src % 9 FROM e".to_owned(),
            1 => "SELECT src, src FROM e WHERE src BETWEEN -9 AND 9".to_owned(),
            _ => format!("SELECT c0, c1 % 9 FROM ({}) s", self.query(&pair, outer, depth.min(1))),
        };
        let (value, bound) = self.tape.pick(&[
            ("c1", "true"),
            ("c1", "weight > 0"),
            ("least(c1, weight)", "true"),
            ("greatest(c1, weight)", "true"),
            ("c1 + 1", "c1 < 4 AND c1 > -9"),
            ("c1 + abs(weight)", "c1 + abs(weight) < 12"),
            ("c1 + weight", "c1 + weight BETWEEN -6 AND 6"),
        ]);
        let best = match self.tape.pick(&["min", "max", "min", ""]) {
            "" => format!("SELECT * FROM {name}"),
            merge => format!("SELECT c0, {merge}(c1) AS c1 FROM {name} GROUP BY c0"),
        };
        let mut shown = ["best.c0 % 50 * 100 + coalesce(best.c1 % 50, 99)", "best.c1"].into_iter();
        let items = list(types, |ty| match shown.next() {
            Some(number) if ty == Type::Int => number.to_owned(),
            _ => self.expr(ty, &columns("best", &pair), 0),
        });
        format!(
            "SELECT * FROM (WITH RECURSIVE e (src, dst, weight) AS ({edges}), {name} (c0, c1) AS (\
             ({seeds}) UNION SELECT dst, {value} FROM {name} JOIN e ON c0 = src WHERE {bound}) \
             SELECT {items} FROM ({best}) best) r"
        )
    }
}
