//! Random expressions, with subqueries up to a depth.

use super::query::{Scope, Writer};
use super::schema::Type;

impl Writer<'_> {
    pub(super) fn expr(&mut self, ty: Type, scope: &Scope, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        let sql = match self.tape.below(if depth == 0 { 9 } else { 12 }) {
            0..=5 => return self.leaf(ty, scope),
            6 => format!("coalesce({}, {})", self.leaf(ty, scope), self.leaf(ty, scope)),
            7 | 8 => match (ty, self.leaf(ty, scope)) {
                (Type::Bool, _) => self.condition(scope, inner),
                (Type::Text, text) => format!("left({text} || {}, 30)", self.leaf(ty, scope)),
                (Type::Date, date) => format!("{date} + {} % 40", self.leaf(Type::Int, scope)),
                (_, number) => {
                    match (self.tape.pick(&["+", "-", "*", "/"]), self.leaf(ty, scope)) {
                        ("/", divisor) => format!(
                            "CASE WHEN {divisor} <> 0 THEN {number} / nullif({divisor}, 0) END"
                        ),
                        (sign, other) => format!("({number} % 100) {sign} ({other} % 100)"),
                    }
                }
            },
            9 => {
                let condition = self.condition(scope, inner);
                format!(
                    "CASE WHEN {condition} THEN {} ELSE {} END",
                    self.expr(ty, scope, depth),
                    self.leaf(ty, scope)
                )
            }
            10 => format!(
                "SELECT c0 FROM ({}) s ORDER BY c0 LIMIT 1",
                self.query(&[ty], scope, inner)
            ),
            _ => {
                let rows = self.query(&[ty], scope, inner);
                match ty {
                    Type::Int if self.tape.one_in(2) => format!("cardinality(ARRAY({rows}))"),
                    Type::Int => format!("SELECT count(*) FROM ({rows}) s"),
                    Type::Bool => format!("SELECT bool_and(c0) FROM ({rows}) s"),
                    _ => format!("SELECT max(c0) FROM ({rows}) s"),
                }
            }
        };
        format!("({sql})::{}", ty.name())
    }

    pub(super) fn condition(&mut self, scope: &Scope, depth: usize) -> String {
        let (ty, inner) = (self.tape.pick(&Type::MIX), depth.saturating_sub(1));
        let sign = self.tape.pick(&["=", "=", "<", "<>", ">=", ">", "<="]);
        let not = self.tape.pick(&["", "NOT "]);
        let left = self.leaf(ty, scope);
        match self.tape.below(if depth == 0 { 7 } else { 13 }) {
            0..=2 => format!("{left} {sign} {}", self.expr(ty, scope, depth)),
            3 => format!("{left} IS {not}NULL"),
            4 => format!("{left} IS {not}DISTINCT FROM {}", self.leaf(ty, scope)),
            5 => format!("{left} {not}IN ({}, {})", self.leaf(ty, scope), self.leaf(ty, scope)),
            6 | 7 => {
                let joint = self.tape.pick(&["AND", "OR"]);
                format!(
                    "{not}({} {joint} {})",
                    self.condition(scope, inner),
                    self.condition(scope, depth)
                )
            }
            8 | 9 => format!("{not}EXISTS ({})", self.query(&[ty], scope, inner)),
            10 => format!("{left} {not}IN ({})", self.query(&[ty], scope, inner)),
            11 => format!(
                "{left} {sign} {} ({})",
                self.tape.pick(&["ANY", "ALL"]),
                self.query(&[ty], scope, inner)
            ),
            _ => format!(
                "({left}, {}) {not}IN ({})",
                self.leaf(Type::Int, scope),
                self.query(&[ty, Type::Int], scope, inner)
            ),
        }
    }

    fn leaf(&mut self, ty: Type, scope: &Scope) -> String {
        let columns: Vec<&String> =
            scope.iter().filter(|column| column.1 == ty).map(|column| &column.0).collect();
        if columns.is_empty() || self.tape.one_in(5) {
            format!("{}::{}", self.tape.pick(ty.values()), ty.name())
        } else {
            self.tape.pick(&columns).clone()
        }
    }
}
