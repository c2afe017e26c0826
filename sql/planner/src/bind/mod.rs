//! The binder: resolves the names and types of one statement, and builds its relational plan.

pub(crate) mod expr;
pub(crate) mod partition;
pub(crate) mod query;
pub(crate) mod scope;
mod views;

use std::collections::{BTreeSet, HashMap};

use tidewell_data::{Error, Result, Type};
use tidewell_plan::{ArrangementId, ColumnId, Columns, Expr, Op, Query};

use self::query::{Cte, Relation};
use self::scope::Level;
use crate::{Context, Parameters};

/// How many columns and expression nodes a plan may have beyond those that its text spells out.
const MAX_ADDED_NODES: usize = 1_000_000;

/// How many `WITH` queries, subqueries and lateral functions a statement may have. Each makes the
/// plan deeper though it does not make the syntax tree deeper.
const MAX_STACKED: usize = 1000;

/// How many `SELECT`s and reads of relations a statement may have. Each becomes some operators.
const MAX_RELATIONS: usize = 10_000;

/// After an error it is in no state to be used again.
pub(crate) struct Binder<'a> {
    pub(crate) context: Context<'a>,
    pub(crate) pool: Columns,
    /// `Unknown` until something decides it.
    parameters: Vec<Type>,
    pub(crate) level: Level,
    /// The levels around `level`, outermost first.
    outer: Vec<Level>,
    /// The `WITH` queries in scope, innermost last.
    ctes: Vec<Cte<'a>>,
    /// The catalog objects that have been named.
    pub(crate) reads: BTreeSet<ArrangementId>,
    /// The columns of the tables that the statement changes but may not read, and those tables.
    pub(crate) unreadable: HashMap<ColumnId, ArrangementId>,
    /// Those tables, if an expression names one of their columns all the same.
    read_anyway: BTreeSet<ArrangementId>,
    /// The columns that stand for subqueries, and what a copy of each adds to the plan.
    subquery_sizes: HashMap<ColumnId, usize>,
    pub(crate) drafts: crate::statement::Drafts<'a>,
    /// Whether the statement stores the queries that it binds.
    pub(crate) defining: bool,
    /// Whether it reads the past, which indexes do not keep.
    pub(crate) in_past: bool,
    added_nodes: usize,
    relations: usize,
    pub(crate) stacked: usize,
    query_depth: usize,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(context: Context<'a>) -> Self {
        let parameters = match context.parameters {
            Parameters::None => Vec::new(),
            Parameters::Declared(types) => types.to_vec(),
        };
        Self {
            context,
            pool: Columns::default(),
            parameters,
            level: Level::default(),
            outer: Vec::new(),
            ctes: Vec::new(),
            reads: BTreeSet::new(),
            unreadable: HashMap::new(),
            read_anyway: BTreeSet::new(),
            subquery_sizes: HashMap::new(),
            drafts: Default::default(),
            defining: false,
            in_past: false,
            added_nodes: 0,
            relations: 0,
            stacked: 0,
            query_depth: 0,
        }
    }

    /// The query as a view keeps it: other plain views are still read by name.
    pub(crate) fn definition(&mut self, mut relation: Relation) -> Result<Query> {
        let order = std::mem::take(&mut relation.order);
        let mut output = self.output(relation)?;
        self.pool.place_subqueries(&mut output.rel)?;
        if self.defining {
            settle_all_literals(&mut output.rel, &(self.context.env)())?;
        }
        if !self.parameters.is_empty() {
            output.rel.rewrite(&mut |rel| rel.exprs_mut().into_iter().for_each(|e| self.settle(e)));
        }
        Ok(Query { output, order, columns: std::mem::take(&mut self.pool) })
    }

    /// The query as the optimizer takes it.
    pub(crate) fn finish(&mut self, relation: Relation) -> Result<Query> {
        let definition = self.definition(relation)?;
        self.expand(definition)
    }

    pub(crate) fn expand(&mut self, mut query: Query) -> Result<Query> {
        self.pool = query.columns;
        self.expand_views(&mut query.output.rel, views::Depth::default())?;
        query.columns = std::mem::take(&mut self.pool);
        Ok(query)
    }

    pub(crate) fn check_unreadable(&self) -> Result<()> {
        let mut tables = self.read_anyway.iter().filter_map(|&id| self.context.catalog.get(id));
        tables.try_for_each(|table| self.context.authority().check_read(table))
    }

    pub(crate) fn parameter_types(self) -> Result<Vec<Type>> {
        if let Some(at) = self.parameters.iter().position(|ty| *ty == Type::Unknown) {
            fail!(INDETERMINATE_DATATYPE, "could not determine data type of parameter ${}", at + 1);
        }
        Ok(self.parameters)
    }

    /// Gives its type to a parameter that was used before anything had decided that.
    fn settle(&self, expr: &mut Expr) {
        expr.rewrite(&mut |expr| {
            if let (Op::Parameter(at), Type::Unknown) = (&expr.op, &expr.ty) {
                expr.ty = self.parameters[*at].clone();
            }
        });
    }

    /// Accounts for nodes that the text does not spell out, so that no short text has a huge plan.
    pub(crate) fn charge(&mut self, nodes: usize) -> Result<()> {
        self.added_nodes += nodes;
        if self.added_nodes > MAX_ADDED_NODES {
            let detail =
                format!("Its plan would have over {MAX_ADDED_NODES} columns and expressions.");
            return Err(too_complex(detail));
        }
        Ok(())
    }

    /// Accounts for a `SELECT`, or for a read of a relation.
    pub(crate) fn count_relation(&mut self) -> Result<()> {
        tidewell_data::interrupt::check()?;
        self.relations += 1;
        if self.relations > MAX_RELATIONS {
            return Err(too_complex(format!("It has over {MAX_RELATIONS} SELECTs and tables.")));
        }
        Ok(())
    }

    /// Accounts for operators that a flat list in the text puts on top of each other.
    fn stack(&mut self, operators: usize) -> Result<()> {
        self.stacked += operators;
        if self.stacked > MAX_STACKED {
            let detail =
                format!("It has over {MAX_STACKED} WITH queries, subqueries and functions.");
            return Err(too_complex(detail));
        }
        Ok(())
    }

    /// Binds one of several parts that stand side by side, each on `base` stacked operators.
    pub(crate) fn alongside<T>(&mut self, base: usize, bind: impl FnOnce(&mut Self) -> T) -> T {
        let tallest = std::mem::replace(&mut self.stacked, base);
        let result = bind(self);
        self.stacked = self.stacked.max(tallest);
        result
    }

    /// Accounts for a copy of `expr`.
    pub(crate) fn charge_for(&mut self, expr: &Expr) -> Result<()> {
        let mut nodes = 0;
        expr.walk(&mut |expr| {
            nodes += expr.as_column().and_then(|id| self.subquery_sizes.get(&id)).unwrap_or(&1);
        });
        self.charge(nodes)
    }

    pub(crate) fn is_subquery(&self, id: ColumnId) -> bool {
        self.subquery_sizes.contains_key(&id)
    }
}

pub(crate) fn settle_all_literals(
    rel: &mut tidewell_plan::Rel,
    env: &tidewell_data::Env,
) -> Result<()> {
    rel.exprs_mut()
        .into_iter()
        .try_for_each(|expr| tidewell_functions::settle_literals(expr, env))?;
    rel.children_mut().into_iter().try_for_each(|child| settle_all_literals(child, env))
}

fn too_complex(detail: String) -> Error {
    error!(STATEMENT_TOO_COMPLEX, "statement is too complex").with_detail(detail)
}
