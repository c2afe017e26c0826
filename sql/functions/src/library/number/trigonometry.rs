//! Trigonometric and hyperbolic functions.

use std::f64::consts::PI;

use tidewell_data::{Error, Result};

use crate::errors::out_of_range;
use crate::library::Library;
use crate::library::float::{Function, in_range};

const RADIANS_PER_DEGREE: f64 = PI / 180.0;

pub(super) fn register(library: &mut Library) {
    let (finite, unit, all) = ([f64::MIN, f64::MAX], [-1.0, 1.0], [-f64::INFINITY, f64::INFINITY]);
    let functions: [(_, _, Function); 20] = [
        ("sin", finite, f64::sin),
        ("cos", finite, f64::cos),
        ("tan", finite, f64::tan),
        ("cot", finite, |x| 1.0 / x.tan()),
        ("asin", unit, f64::asin),
        ("acos", unit, f64::acos),
        ("atan", all, f64::atan),
        ("sind", finite, |x| sine_and_cosine(x).0),
        ("cosd", finite, |x| sine_and_cosine(x).1),
        ("tand", finite, |x| ratio(sine_and_cosine(x))),
        ("cotd", finite, |x| {
            let (sine, cosine) = sine_and_cosine(x);
            ratio((cosine, sine))
        }),
        ("asind", unit, |x| arcsine(x.abs()).copysign(x)),
        ("acosd", unit, |x| if x < 0.0 { 90.0 + arcsine(-x) } else { arccosine(x) }),
        ("atand", all, |x| in_degrees(x.atan())),
        ("sinh", all, f64::sinh),
        ("cosh", all, f64::cosh),
        ("tanh", all, f64::tanh),
        // The standard library's own formulas for these three are less exact than C's.
        ("asinh", all, libm::asinh),
        ("acosh", [1.0, f64::INFINITY], libm::acosh),
        ("atanh", unit, libm::atanh),
    ];
    for (name, [least, most], function) in functions {
        library.scalar(name, move |x: f64| -> Result<f64> {
            if x < least || x > most { Err(outside()) } else { Ok(function(x)) }
        });
    }
    library.scalar("atan2", f64::atan2);
    library.scalar("atan2d", |y: f64, x: f64| in_degrees(y.atan2(x)));
    library.scalar("degrees", |x: f64| in_range(x / RADIANS_PER_DEGREE, [x, 1.0]));
    library.scalar("radians", |x: f64| in_range(x * RADIANS_PER_DEGREE, [x, 1.0]));
}

fn outside() -> Error {
    out_of_range("input is out of range")
}

// Each function of degrees is scaled by its value at 30°, 45° or 60°, so that it is exact there.

fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    let (mut angle, mut sine_sign, mut cosine_sign) =
        (degrees.abs() % 360.0, degrees.signum(), 1.0);
    if angle > 180.0 {
        (angle, sine_sign) = (360.0 - angle, -sine_sign);
    }
    if angle > 90.0 {
        (angle, cosine_sign) = (180.0 - angle, -1.0);
    }
    let sin = |angle: f64| (angle * RADIANS_PER_DEGREE).sin();
    let versine = |angle: f64| 1.0 - (angle * RADIANS_PER_DEGREE).cos();
    let low_sine = |angle| sin(angle) / sin(30.0) / 2.0;
    let low_cosine = |angle| 1.0 - versine(angle) / versine(60.0) / 2.0;
    let sine = if angle <= 30.0 { low_sine(angle) } else { low_cosine(90.0 - angle) };
    let cosine = if angle <= 60.0 { low_cosine(angle) } else { low_sine(90.0 - angle) };
    (sine_sign * sine, cosine_sign * cosine)
}

/// Adding zero drops the sign of a zero.
fn ratio((above, below): (f64, f64)) -> f64 {
    let (sine, cosine) = sine_and_cosine(45.0);
    above / below / (sine / cosine) + 0.0
}

fn arcsine(x: f64) -> f64 {
    if x > 0.5 { 90.0 - arccosine(x) } else { x.asin() / 0.5_f64.asin() * 30.0 }
}

fn arccosine(x: f64) -> f64 {
    if x > 0.5 { x.acos() / 0.5_f64.acos() * 60.0 } else { 90.0 - arcsine(x) }
}

fn in_degrees(radians: f64) -> f64 {
    radians / 1.0_f64.atan() * 45.0
}
