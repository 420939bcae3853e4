//! What a person at a terminal sees, and a log does not.

use anyhow::Result;
use kubework_tests::object;
use serde_json::json;

use crate::support::Site;

const ESCAPE: char = '\x1b';

#[tokio::test]
async fn colour_is_for_terminals_that_want_it() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    let nameless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}});
    for (line, input) in [("diff app -f -", site.config_map("b")), ("lint -f -", nameless)] {
        let run = || site.work(line).stdin(input.to_string()).env("NO_COLOR", "");
        let coloured = run().on_terminal().await?;
        assert!(coloured.contains(ESCAPE), "{coloured:?}");
        let plain = run().env("NO_COLOR", "1").on_terminal().await?;
        assert!(!plain.is_empty() && !plain.contains(ESCAPE), "{plain:?}");
        assert!(!run().run().await?.to_string().contains(ESCAPE));
    }
    Ok(())
}

#[tokio::test]
async fn a_wait_shows_a_bar_on_a_terminal_alone() -> Result<()> {
    let site = Site::new().await?;
    site.create("app", &["a"]).await?;
    let wait = || site.work("wait app --for=ready --timeout 1s");
    let shown = wait().on_terminal().await?;
    assert!(shown.contains("]   0%") && shown.contains("error: "), "{shown:?}");
    let logged = wait().fails().await?;
    assert!(!logged.contains("]   0%") && !logged.contains([ESCAPE, '\r']), "{logged:?}");
    Ok(())
}

#[tokio::test]
async fn a_name_neither_steers_the_terminal_nor_forges_a_line() -> Result<()> {
    let site = Site::new().await?;
    let name = "a\x1b[2J\r\nforged";
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "", name);
    let twice = json!([role, role]).to_string();
    site.work("create app -f - --validate=false").stdin(role.to_string()).succeeds().await?;
    for (line, input) in [
        ("describe app", String::new()),
        ("delete app --dry-run", String::new()),
        ("diff app -f -", site.config_map("b").to_string()),
        ("apply app --orphan cm/missing", String::new()),
        ("lint -f -", twice.clone()),
        ("create other -f - --validate=false", twice),
    ] {
        let shown = site.work(line).stdin(input).run().await?.to_string();
        assert!(shown.contains("forged"), "{line}: {shown:?}");
        assert!(
            !shown.contains([ESCAPE, '\r']) && !shown.contains("\nforged"),
            "{line}: {shown:?}"
        );
    }
    Ok(())
}
