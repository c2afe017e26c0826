//! Prints plans as JSON, in the outline that PostgreSQL uses: an array of objects with a `Plan`.

use super::{Description, Flow, Operator, PointOfOrder, point_name};

/// Deeper values are indented no further, or the text would grow with the square of the depth.
const MOST_INDENTS: usize = 64;

enum Json {
    Number(usize),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(&'static str, Json)>),
}

pub(super) fn print(plans: &[Description]) -> String {
    let mut out = String::new();
    Json::array(plans, plan).write(0, &mut out);
    out
}

fn plan(of: &Description) -> Json {
    let (root, bindings) = of.operators.split_last().unzip();
    let points: Vec<_> = of.verdict.iter().flat_map(|verdict| verdict.points()).collect();
    Json::object([
        ("Title", of.title.as_deref().map(Json::text)),
        ("Bindings", Json::any(bindings.unwrap_or_default(), operator)),
        ("Plan", root.map(operator)),
        ("Verdict", of.verdict.as_ref().map(|verdict| Json::Text(verdict.summary()))),
        ("Points", Json::any(&points, point)),
        ("Hints", Json::any(&of.hints, |hint| Json::text(hint))),
    ])
}

fn point((name, of): &(String, &PointOfOrder)) -> Json {
    Json::Object(vec![
        ("Name", Json::text(name)),
        ("Cause", Json::text(&of.cause)),
        ("Taints", Json::array(&of.taints, |kind| Json::text(kind))),
        ("Remedy", Json::text(&of.remedy)),
    ])
}

fn operator(of: &Operator) -> Json {
    let edge = of.edge.as_ref().map(|edge| {
        let flow = match edge.flow {
            Flow::Lattice => "lattice",
            Flow::Sealed => "sealed",
            Flow::Updates => "updates",
        };
        Json::object([
            ("Kind", Some(Json::text(edge.kind))),
            ("Lattice", Some(Json::text(&edge.lattice))),
            ("Flow", Some(Json::text(flow))),
            ("Tainted By", Json::any(&edge.tainted_by, |&number| Json::Text(point_name(number)))),
        ])
    });
    Json::object([
        ("Node Type", Some(Json::text(of.kind()))),
        ("Id", Some(Json::Number(of.id))),
        ("Steps", Some(Json::array(of.lines.iter().rev(), |line| Json::text(line)))),
        ("Method", of.method.as_deref().map(Json::text)),
        ("Reads", of.reads.map(Json::Number)),
        ("Point", of.point.map(|number| Json::Text(point_name(number)))),
        ("Edge", edge),
        ("Plans", Json::any(&of.inputs, operator)),
    ])
}

impl Json {
    fn text(text: &str) -> Self {
        Self::Text(text.to_owned())
    }

    fn array<T>(items: impl IntoIterator<Item = T>, each: impl Fn(T) -> Self) -> Self {
        Self::Array(items.into_iter().map(each).collect())
    }

    /// An array, unless it would be empty.
    fn any<T>(items: &[T], each: impl Fn(&T) -> Self) -> Option<Self> {
        (!items.is_empty()).then(|| Self::array(items, each))
    }

    fn object(fields: impl IntoIterator<Item = (&'static str, Option<Self>)>) -> Self {
        Self::Object(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }

    fn write(&self, depth: usize, out: &mut String) {
        let (brackets, members): (_, Vec<(Option<&str>, &Self)>) = match self {
            Self::Number(number) => return out.push_str(&number.to_string()),
            Self::Text(text) => return quote(text, out),
            Self::Array(items) => (['[', ']'], items.iter().map(|item| (None, item)).collect()),
            Self::Object(fields) => {
                (['{', '}'], fields.iter().map(|(key, it)| (Some(*key), it)).collect())
            }
        };
        let depth = depth.min(MOST_INDENTS);
        out.push(brackets[0]);
        for (at, (key, value)) in members.into_iter().enumerate() {
            out.push_str(if at == 0 { "\n" } else { ",\n" });
            out.push_str(&"  ".repeat(depth + 1));
            out.extend(key.map(|key| format!("\"{key}\": ")));
            value.write(depth + 1, out);
        }
        out.extend(["\n", &"  ".repeat(depth)]);
        out.push(brackets[1]);
    }
}

fn quote(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            ..' ' => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}
