//! Prefix, infix and postfix operators, by precedence climbing.

use tidewell_data::Result;

use super::Parser;
use super::call::system_call;
use super::names::qualify;
use super::primary::{cast, string_literal};
use crate::ast::{
    Expr, ExprKind, Ident, IsTest, Literal, Name, Quantified, QuantifiedSet, Quantifier,
};
use crate::lexer::TokenKind;

/// How tightly operators bind, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    /// `BETWEEN`, `IN`, `LIKE`, `ILIKE` and `SIMILAR TO`.
    Membership,
    /// Every operator without a level of its own.
    Other,
    Sum,
    Product,
    Power,
    AtTimeZone,
    Collate,
    Sign,
    Cast,
}

/// What may follow the expression, and so must not be taken for an operator.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Anywhere,
    /// A label without `AS` may follow, and that may be spelled like an operator.
    SelectList,
    /// `AND`, `IN`, `NOT NULL` or `COLLATE` may follow, so most keyword operators need parentheses.
    Restricted,
}

impl Parser<'_> {
    pub(crate) fn expr(&mut self) -> Result<Expr> {
        // Bulk inserts are lists of lone constants, which need no climbing.
        if matches!(self.peek(1), "," | ")")
            && let Some(literal) = self.literal()
        {
            return Ok(literal);
        }
        self.expr_above(Level::Lowest, Place::Anywhere)
    }

    pub(super) fn select_list_expr(&mut self) -> Result<Expr> {
        self.expr_above(Level::Lowest, Place::SelectList)
    }

    pub(super) fn restricted_expr(&mut self) -> Result<Expr> {
        self.expr_above(Level::Lowest, Place::Restricted)
    }

    /// A primary with at most a sign, as the count of `FETCH FIRST` is.
    pub(super) fn signed_primary(&mut self) -> Result<Expr> {
        self.expr_above(Level::Cast, Place::Restricted)
    }

    /// An operator symbol, or `OPERATOR(schema.symbol)`.
    pub(super) fn operator_name(&mut self) -> Result<Name> {
        let position = self.position();
        if !self.eat("operator") {
            return Ok(Name::bare(self.operator_symbol()?, position));
        }
        self.in_parens(|p| {
            let mut parts = Vec::new();
            while p.is_ident(0) {
                parts.push(p.ident()?);
                p.expect(".")?;
            }
            parts.push(Ident { name: p.operator_symbol()?, position });
            Ok(Name { position, ..qualify(parts)? })
        })
    }

    fn operator_symbol(&mut self) -> Result<String> {
        match self.word {
            "!=" => Ok(self.take("<>".to_owned())),
            symbol if self.kind() == TokenKind::Operator => Ok(self.take(symbol.to_owned())),
            _ => self.unexpected(),
        }
    }

    /// An expression whose operators all bind tighter than `floor`.
    fn expr_above(&mut self, floor: Level, place: Place) -> Result<Expr> {
        self.nested(|p| {
            let mut left = p.prefixed(place)?;
            while let Some(level) = p.infix_level(place).filter(|&level| level > floor) {
                left = p.infix(left, level, place)?;
            }
            Ok(left)
        })
    }

    /// The right operand of an operator. Comparisons and their kin do not associate.
    fn operand(&mut self, level: Level, place: Place) -> Result<Expr> {
        let operand = self.expr_above(level, place)?;
        let associates = !matches!(level, Level::Is | Level::Comparison | Level::Membership);
        if !associates && self.infix_level(place) == Some(level) {
            return self.unexpected();
        }
        Ok(operand)
    }

    fn prefixed(&mut self, place: Place) -> Result<Expr> {
        let position = self.position();
        let level = match self.word {
            "not" | "default" if place == Place::Restricted => return self.unexpected(),
            "default" => return Ok(self.take(Expr { kind: ExprKind::Default, position })),
            "not" => {
                self.skip(1);
                return Ok(not(self.operand(Level::Not, place)?, position));
            }
            "+" | "-" => Level::Sign,
            _ if self.symbol_level() == Some(Level::Other) => Level::Other,
            _ => return self.primary(),
        };
        let is_minus = self.word == "-";
        let name = self.operator_name()?;
        let right = self.operand(level, place)?;
        if is_minus
            && let ExprKind::Literal(literal) = &right.kind
            && let Some(negated) = negate(literal)
        {
            return Ok(Expr { kind: ExprKind::Literal(negated), position });
        }
        Ok(operator(name, None, right))
    }

    fn symbol_level(&self) -> Option<Level> {
        Some(match self.word {
            "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=" => Level::Comparison,
            "+" | "-" => Level::Sum,
            "*" | "/" | "%" => Level::Product,
            "^" => Level::Power,
            "operator" if self.peek(1) == "(" => Level::Other,
            _ if self.kind() == TokenKind::Operator => Level::Other,
            _ => return None,
        })
    }

    fn infix_level(&self, place: Place) -> Option<Level> {
        let level = match self.word {
            "::" => return Some(Level::Cast),
            "is" => Level::Is,
            _ if place == Place::Restricted => return self.symbol_level(),
            "isnull" | "notnull" => return Some(Level::Is),
            "or" => Level::Or,
            "and" => Level::And,
            "between" | "in" | "like" | "ilike" => Level::Membership,
            "similar" if self.peek(1) == "to" => Level::Membership,
            "not" if matches!(self.peek(1), "between" | "in" | "like" | "ilike" | "similar") => {
                Level::Membership
            }
            "at" if self.peek(1) == "time" => Level::AtTimeZone,
            "collate" => Level::Collate,
            _ => return self.symbol_level(),
        };
        (place != Place::SelectList || !self.ends_select_item(1)).then_some(level)
    }

    fn infix(&mut self, left: Expr, level: Level, place: Place) -> Result<Expr> {
        if matches!(level, Level::And | Level::Or) {
            return self.connective(left, level, place);
        }
        self.deepen()?;
        let position = self.position();
        match level {
            Level::Is => self.is_test(left, place),
            Level::Membership => self.membership(left, place),
            Level::Cast => {
                self.skip(1);
                Ok(cast(left, self.type_name()?, position))
            }
            Level::Collate => {
                self.skip(1);
                let (operand, collation) = (Box::new(left), Box::new(self.name()?));
                Ok(Expr { kind: ExprKind::Collate { operand, collation }, position })
            }
            Level::AtTimeZone => {
                self.expect_phrase("at time zone")?;
                Ok(system_call("timezone", vec![self.operand(level, place)?, left], position))
            }
            _ => {
                let name = self.operator_name()?;
                if place != Place::Restricted && self.at_quantifier() {
                    return self.quantified(left, name);
                }
                Ok(operator(name, Some(left), self.operand(level, place)?))
            }
        }
    }

    /// A whole run of `AND` or of `OR`, as one node.
    fn connective(&mut self, first: Expr, level: Level, place: Place) -> Result<Expr> {
        self.deepen()?;
        let position = self.position();
        let mut operands = Vec::new();
        let mut add = |operand: Expr| match (operand.kind, level) {
            (ExprKind::And(inner), Level::And) | (ExprKind::Or(inner), Level::Or) => {
                operands.extend(inner);
            }
            (kind, _) => operands.push(Expr { kind, position: operand.position }),
        };
        add(first);
        while self.infix_level(place) == Some(level) {
            self.skip(1);
            add(self.operand(level, place)?);
        }
        let connect = if level == Level::And { ExprKind::And } else { ExprKind::Or };
        Ok(Expr { kind: connect(operands), position })
    }

    fn is_test(&mut self, left: Expr, place: Place) -> Result<Expr> {
        const TESTS: [(&str, IsTest); 4] = [
            ("null", IsTest::Null),
            ("true", IsTest::True),
            ("false", IsTest::False),
            ("unknown", IsTest::Unknown),
        ];
        let position = self.position();
        if let Some(negated) = self.choose(&[("isnull", false), ("notnull", true)]) {
            let kind = ExprKind::Is { operand: Box::new(left), test: IsTest::Null, negated };
            return Ok(Expr { kind, position });
        }
        self.expect("is")?;
        let negated = self.eat("not");
        self.refuse_after("is ", &["document"])?;
        let kind = if self.eat("distinct") {
            self.expect("from")?;
            let right = Box::new(self.operand(Level::Is, place)?);
            ExprKind::IsDistinct { left: Box::new(left), right, negated }
        } else if place == Place::Restricted {
            return self.unexpected();
        } else if let Some(test) = self.choose(&TESTS) {
            ExprKind::Is { operand: Box::new(left), test, negated }
        } else {
            let args = std::iter::once(left).chain(self.normal_form()).collect();
            self.expect("normalized")?;
            return self.negate_if(negated, system_call("is_normalized", args, position));
        };
        Ok(Expr { kind, position })
    }

    /// `NFC` and its kin, as a string.
    pub(super) fn normal_form(&mut self) -> Option<Expr> {
        matches!(self.word, "nfc" | "nfd" | "nfkc" | "nfkd")
            .then(|| self.take(string_literal(self.word.to_ascii_uppercase(), self.position())))
    }

    fn negate_if(&mut self, negated: bool, expr: Expr) -> Result<Expr> {
        let position = expr.position;
        if negated { self.deepen().map(|()| not(expr, position)) } else { Ok(expr) }
    }

    fn membership(&mut self, left: Expr, place: Place) -> Result<Expr> {
        let position = self.position();
        let negated = self.eat("not");
        let kind = if self.eat("between") {
            let symmetric =
                self.choose(&[("symmetric", true), ("asymmetric", false)]) == Some(true);
            let low = Box::new(self.restricted_expr()?);
            self.expect("and")?;
            let high = Box::new(self.operand(Level::Membership, place)?);
            ExprKind::Between { operand: Box::new(left), low, high, negated, symmetric }
        } else if !self.eat("in") {
            return self.pattern_match(left, negated, position, place);
        } else if self.at_paren_query() {
            let right = QuantifiedSet::Query(self.paren_query()?);
            let any = quantified(left, Name::bare("=", position), Quantifier::Any, right);
            return self.negate_if(negated, any);
        } else {
            ExprKind::InList {
                operand: Box::new(left),
                list: self.paren_list(Self::expr)?,
                negated,
            }
        };
        Ok(Expr { kind, position })
    }

    fn pattern_match(
        &mut self,
        left: Expr,
        negated: bool,
        position: usize,
        place: Place,
    ) -> Result<Expr> {
        let symbol =
            self.expect_choice(&[("like", "~~"), ("ilike", "~~*"), ("similar to", "~")])?;
        let is_similar = symbol == "~";
        let name = Name::bare(format!("{}{symbol}", if negated { "!" } else { "" }), position);
        if !is_similar && self.at_quantifier() {
            return self.quantified(left, name);
        }
        let mut pattern = self.operand(Level::Membership, place)?;
        let escape = self.after("escape", |p| p.operand(Level::Membership, place))?;
        if is_similar || escape.is_some() {
            self.deepen()?;
            let function = if is_similar { "similar_to_escape" } else { "like_escape" };
            let args = std::iter::once(pattern).chain(escape).collect();
            pattern = system_call(function, args, position);
        }
        Ok(operator(name, Some(left), pattern))
    }

    fn at_quantifier(&self) -> bool {
        matches!(self.word, "any" | "some" | "all")
    }

    fn quantified(&mut self, left: Expr, operator: Name) -> Result<Expr> {
        let quantifier =
            self.take(if self.word == "all" { Quantifier::All } else { Quantifier::Any });
        let right = if self.at_paren_query() {
            QuantifiedSet::Query(self.paren_query()?)
        } else {
            QuantifiedSet::Array(self.in_parens(Self::expr)?)
        };
        Ok(quantified(left, operator, quantifier, right))
    }
}

fn operator(name: Name, left: Option<Expr>, right: Expr) -> Expr {
    let position = name.position;
    let (name, left, right) = (Box::new(name), left.map(Box::new), Box::new(right));
    Expr { kind: ExprKind::Operator { name, left, right }, position }
}

fn quantified(left: Expr, operator: Name, quantifier: Quantifier, right: QuantifiedSet) -> Expr {
    let position = operator.position;
    let kind = ExprKind::Quantified(Box::new(Quantified { left, operator, quantifier, right }));
    Expr { kind, position }
}

fn not(operand: Expr, position: usize) -> Expr {
    Expr { kind: ExprKind::Not(Box::new(operand)), position }
}

/// The opposite of a number. Only by this folding is the least `bigint` an integer literal.
fn negate(literal: &Literal) -> Option<Literal> {
    let text = match literal {
        Literal::Integer(i64::MIN) => i64::MIN.unsigned_abs().to_string(),
        Literal::Integer(value) => return Some(Literal::Integer(-value)),
        Literal::Numeric(text) => {
            text.strip_prefix('-').map_or_else(|| format!("-{text}"), str::to_owned)
        }
        _ => return None,
    };
    Some(text.parse().map_or(Literal::Numeric(text), Literal::Integer))
}
