use super::{Outcome, output};
use crate::diagnostics::{Rule, near_miss};
use crate::ethosu::legality::manual::page_with_limits;
use crate::ops::{SIGNATURES, manual, signature_named};

/// Show the page of a rule or an operator, or list them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior explain bias-scale")]
pub struct Explain {
    /// A rule, an operator, or `operators` [default: list the rules]
    #[arg(value_name = "RULE")]
    topic: Option<String>,
}

impl Explain {
    pub fn run(self) -> Outcome {
        let rules = Rule::all();
        let text = match self.topic.map(|topic| topic.to_lowercase()).as_deref() {
            None | Some("rules") => list(rules.iter().map(|rule| (rule.name, rule.summary()))),
            Some("operators") => {
                list(SIGNATURES.iter().map(|op| (op.name, manual::summary(op).into())))
            }
            Some(topic) => match rules.iter().find(|rule| rule.name == topic.replace('_', "-")) {
                Some(rule) => rule.page.to_owned(),
                None => {
                    page_with_limits(signature_named(topic).ok_or_else(|| unknown(topic, &rules))?)
                }
            },
        };
        output::result(&text);
        Ok(())
    }
}

fn list(topics: impl Iterator<Item = (&'static str, String)>) -> String {
    topics.map(|(name, summary)| format!("{name:24} {summary}\n")).collect()
}

fn unknown(topic: &str, rules: &[&Rule]) -> String {
    let known = rules.iter().map(|rule| rule.name).chain(SIGNATURES.iter().map(|op| op.name));
    let help = match near_miss(topic, known) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => {
            "`avior explain` lists the rules, and `avior explain operators` the operators".into()
        }
    };
    format!("no rule or operator is called `{topic}`\n{help}")
}
