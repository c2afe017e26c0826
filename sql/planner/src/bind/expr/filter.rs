//! The window functions `ewma` and `kalman`.

use tidewell_data::{Datum, Result, Type};
use tidewell_functions::{CastContext, FilterParameter, can_cast};
use tidewell_plan::{Bound, Exclusion, Filter};

use super::Operand;
use super::frame::Definition;
use crate::bind::Binder;

impl Binder<'_> {
    /// `None` if no filter has that name and takes these arguments.
    pub(super) fn stateful_filter(
        &mut self,
        name: &str,
        operands: &[Operand],
    ) -> Result<Option<Filter>> {
        if !operands.iter().all(|it| can_cast(&it.expr.ty, &Type::Float8, CastContext::Implicit)) {
            return Ok(None);
        }
        let mut float = |it: &Operand| self.cast(it.clone(), &Type::Float8, CastContext::Implicit);
        Ok(Some(match (name, operands) {
            ("ewma", [value, alpha]) => {
                Filter::Ewma([float(value)?, FilterParameter::Alpha.checked(float(alpha)?)?])
            }
            ("kalman", [value, process, measurement]) => Filter::Kalman([
                float(value)?,
                FilterParameter::ProcessVariance.checked(float(process)?)?,
                FilterParameter::MeasurementVariance.checked(float(measurement)?)?,
            ]),
            _ => return Ok(None),
        }))
    }
}

/// A filter reads all the rows up to the current one, so a frame that says otherwise is refused.
pub(super) fn check_window(name: &str, window: &Definition) -> Result<()> {
    if window.order.is_empty() {
        let error = error!(WINDOWING_ERROR, "window function {name} requires an ORDER BY clause");
        return Err(error.with_hint("Order its window by time: OVER (ORDER BY ...)."));
    }
    let frame = window.frame();
    let ends_here = matches!(&frame.end, Bound::Rows { offset, .. } | Bound::Groups { offset, .. }
        if offset.as_literal() == Some(Datum::Word(0)));
    if frame.start == Bound::Unbounded && ends_here && frame.exclusion == Exclusion::NoOthers {
        return Ok(());
    }
    Err(error!(WINDOWING_ERROR, "window function {name} cannot have this frame")
        .with_hint("It reads all the rows up to the current one. Give it a window with no frame."))
}
