//! Calls in ordinary syntax, with the clauses of aggregates and window functions.

use tidewell_data::Result;

use super::types::type_modifiers;
use super::{Parser, malformed};
use crate::ast::{Call, Expr, ExprKind, Name, Over, TypeName};
use crate::lexer::TokenKind;

impl Parser<'_> {
    /// What follows `name` when a parenthesis does: `f(x) OVER w`, or `bpchar(3) 'abc'`.
    pub(super) fn call_or_typed_literal(&mut self, name: Name) -> Result<Expr> {
        let mut call = self.arguments(name)?;
        if self.kind() == TokenKind::String && !call.args.is_empty() {
            let to = TypeName::plain(call.name.clone());
            let modifiers = type_modifiers(&call.args)?;
            if call != Call::plain(call.name.clone(), call.args.clone()) {
                return self.unexpected();
            }
            return self.typed_literal(TypeName { modifiers, ..to });
        }
        if self.word == "within" {
            self.within_group(&mut call)?;
        }
        call.filter =
            self.after("filter", |p| p.in_parens(|p| p.expect("where").and_then(|()| p.expr())))?;
        call.over = self.after("over", |p| match p.word {
            "(" => Ok(Over::Window(Box::new(p.window()?))),
            _ => p.ident().map(Over::Named),
        })?;
        Ok(call_expr(call))
    }

    /// The parentheses of a call and all that is in them.
    pub(super) fn arguments(&mut self, name: Name) -> Result<Call> {
        let mut call = Call::plain(name, Vec::new());
        self.expect("(")?;
        call.star = self.eat("*");
        if !call.star && self.word != ")" {
            call.distinct = self.all_or_distinct() == Some(false);
            self.argument(&mut call)?;
            while !call.variadic && self.eat(",") {
                self.argument(&mut call)?;
            }
            call.order_by = self.order_by()?;
        }
        self.expect(")")?;
        Ok(call)
    }

    pub(super) fn is_named_argument(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead + 1), "=>" | ":=")
    }

    fn argument(&mut self, call: &mut Call) -> Result<()> {
        call.variadic = !call.distinct && self.eat("variadic");
        let position = self.position();
        if self.is_named_argument(0) && self.at_function_name() {
            let name = self.label()?;
            call.named_args.push((name, self.take_then(Self::expr)?));
            return Ok(());
        }
        call.args.push(self.expr()?);
        if !call.named_args.is_empty() {
            return malformed("positional argument cannot follow named argument", position);
        }
        Ok(())
    }

    fn within_group(&mut self, call: &mut Call) -> Result<()> {
        let conflicts = [
            (!call.order_by.is_empty(), "multiple ORDER BY clauses"),
            (call.distinct, "DISTINCT"),
            (call.variadic, "VARIADIC"),
        ];
        if let Some((_, what)) = conflicts.iter().find(|(present, _)| *present) {
            return malformed(format!("cannot use {what} with WITHIN GROUP"), self.position());
        }
        self.expect_phrase("within group ( order by")?;
        call.order_by = self.list(Self::sort_key)?;
        call.within_group = true;
        self.expect(")")
    }
}

pub(super) fn call_expr(call: Call) -> Expr {
    Expr { position: call.name.position, kind: ExprKind::Call(Box::new(call)) }
}

pub(super) fn system_call(name: &str, args: Vec<Expr>, position: usize) -> Expr {
    call_expr(Call::plain(Name::system(name, position), args))
}
