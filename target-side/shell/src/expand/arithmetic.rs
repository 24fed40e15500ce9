//! Arithmetic. Next to nothing is calculated: what matters is that the result is a number, and what it could hide.

use super::Expander;
use crate::syntax::{RawWord, leading_name};
use crate::variables;
use crate::word::{Unknown, Word};

impl Expander<'_, '_> {
    /// Gives a plain number as it is, and any other result as some number.
    pub(crate) fn arithmetic(&mut self, expression: &RawWord) -> Word {
        let text = self.text(expression);
        self.evaluate(&text);
        let text = text.without(char::is_whitespace);
        let number = match text.strip_suffix("-1") {
            // The usual way past the options that `getopts` has taken.
            Some(name) if name == "OPTIND" => self.variable("OPTIND").and_then(|it| it.parse::<u32>()?.checked_sub(1)),
            Some(number) => number.parse::<u32>().and_then(|number| number.checked_sub(1)),
            None => text.parse(),
        };
        number.map_or_else(|| Unknown::Number.into(), |number| number.to_string().into())
    }

    /// Follows what an expression would do to variables.
    pub(crate) fn evaluate(&mut self, expression: &Word) {
        let assigns = ["=", "++", "--"].into_iter().any(|operator| expression.contains(operator));
        let terms =
            expression.known_parts().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
        // bash evaluates a variable's text as an expression in turn, and runs substitutions in its subscripts.
        let mut may_hide_command = expression.contains(['$', '`']) || expression.is_unknown();
        for name in terms.filter(|term| !leading_name(term).is_empty()) {
            let values = variables::values(self.analysis, self.state, name);
            if !self.analysis.spend(values.iter().map(Word::cost).sum()) {
                return;
            }
            may_hide_command |= !values.iter().all(|value| value.without('-').is_number());
            if assigns {
                variables::assign(self.analysis, self.state, name, vec![Unknown::Number.into()]);
            }
        }
        if may_hide_command {
            self.analysis.may_hide_command("arithmetic on text that is not a number");
        }
    }
}
