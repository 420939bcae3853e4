//! `--feature-gates`.

use anyhow::{Context, bail};
use clap::Args;

/// Switches for optional behaviour.
#[derive(Args, Clone, Debug, Default)]
pub struct FeatureGates {
    /// Features to turn on or off, such as A=true,B=false; may be repeated
    #[arg(long = "feature-gates", value_name = "NAME=BOOL", value_parser = parse)]
    lists: Vec<GateList>,
}

#[derive(Clone, Debug)]
struct GateList(Vec<(String, bool)>);

impl FeatureGates {
    /// Whether the gate was turned on. The last mention wins, and a gate is off unless mentioned.
    pub fn enabled(&self, name: &str) -> bool {
        self.all().rfind(|(gate, _)| gate == name).is_some_and(|(_, on)| *on)
    }

    /// Logs a warning for each gate outside `known`.
    ///
    /// They are not errors, since an operator passes every gate of its own release.
    pub fn warn_of_unknown(&self, known: &[&str]) {
        for (gate, _) in self.all().filter(|(gate, _)| !known.contains(&gate.as_str())) {
            tracing::warn!(gate, known = known.join(", "), "ignoring an unknown feature gate");
        }
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &(String, bool)> {
        self.lists.iter().flat_map(|list| &list.0)
    }
}

fn parse(text: &str) -> anyhow::Result<GateList> {
    let gates = text.split(',').map(str::trim).filter(|gate| !gate.is_empty()).map(|gate| {
        let (name, value) =
            gate.split_once('=').with_context(|| format!("write {gate}=true or {gate}=false"))?;
        let on = match value.trim() {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => true,
            "0" | "f" | "F" | "false" | "False" | "FALSE" => false,
            other => bail!("{name} must be true or false, not {other:?}"),
        };
        Ok((name.trim().to_owned(), on))
    });
    gates.collect::<anyhow::Result<_>>().map(GateList)
}
