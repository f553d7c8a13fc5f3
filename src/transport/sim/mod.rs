//! A simulated fabric.
#[derive(Clone)]
pub struct Simulator;
impl Simulator {
    pub fn attach(&self, _: Option<crate::wire::PortId>) -> anyhow::Result<std::sync::Arc<dyn super::Transport>> {
        anyhow::bail!("")
    }
    pub async fn run(self) {}
}
