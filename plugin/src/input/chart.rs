//! A Helm chart as input, rendered by the user's own `helm`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::Input;
use super::files::read_output;

/// The flags that name a chart and its values.
#[derive(clap::Args, Debug, Default)]
#[command(next_help_heading = "Helm")]
pub(crate) struct ChartArgs {
    /// A chart to render with `helm template`: PATH, REPO/NAME or oci://...
    #[arg(long, value_name = "CHART", value_hint = ValueHint::AnyPath)]
    chart: Option<OsString>,
    /// The chart's version
    #[arg(long, requires = "chart")]
    version: Option<String>,
    /// A file of values
    #[arg(long, value_name = "FILE", requires = "chart", value_hint = ValueHint::FilePath)]
    values: Vec<PathBuf>,
    /// A value, as in Helm
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set: Vec<String>,
    /// A value that stays a string
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set_string: Vec<String>,
    /// The cluster's Kubernetes version, for a chart that asks
    #[arg(long, value_name = "VERSION", requires = "chart")]
    kube_version: Option<String>,
    /// APIs that the cluster has, for a chart that asks
    #[arg(long, value_name = "GROUP/VERSION", requires = "chart")]
    api_versions: Vec<String>,
}

impl ChartArgs {
    pub fn is_empty(&self) -> bool {
        self.chart.is_none()
    }

    /// The objects of a release.
    pub fn render(&self, release: &str, namespace: &str, is_upgrade: bool) -> Result<Input> {
        let chart = self.chart.clone().unwrap_or_default();
        let mut helm = Command::new("helm");
        helm.args(["template", "--include-crds", "--namespace", namespace])
            .args(is_upgrade.then_some("--is-upgrade"));
        for file in &self.values {
            // A pipe would give the later renders no values at all.
            let is_pipe = file.as_os_str() == "-" || file.metadata().is_ok_and(|it| !it.is_file());
            ensure!(
                !is_pipe,
                "--values {}: the chart is rendered more than once, so this must be a plain file",
                file.display()
            );
            helm.arg("--values").arg(file);
        }
        let texts = [
            ("version", self.version.as_slice()),
            ("kube-version", self.kube_version.as_slice()),
            ("api-versions", &self.api_versions),
            ("set", &self.set),
            ("set-string", &self.set_string),
        ];
        helm.args(texts.iter().flat_map(|(flag, values)| {
            values.iter().map(move |value| format!("--{flag}={value}"))
        }));
        helm.args(["--", release]).arg(&chart);
        if is_upgrade {
            // Whatever it has to say, the other renders say too.
            helm.stderr(std::process::Stdio::null());
        }
        read_output(&format!("<chart {}>", chart.display()), &mut helm, "helm template")
    }
}
