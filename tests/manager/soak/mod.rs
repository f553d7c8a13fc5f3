//! Random faults, seeded, on fabrics with several managers, keys and tenants. `invariants` has what must hold.
//!
//! docs/testing.md has the command for the long run.

mod faults;
mod invariants;
mod site;

use std::time::Duration;

use fabtop::types::FabricKind;
use tokio::time::{Instant, sleep};

use crate::support::on_paused_clock;
use site::Site;

const FAULTS_PER_FABRIC: u64 = 50;
/// Longer than a silent master is waited for, with the back-off after failed sweeps.
const TIME_TO_SETTLE: Duration = Duration::from_secs(80);
const LOOK_INTERVAL: Duration = Duration::from_secs(4);

/// Strikes a few faults at a time, and after each round lets the fabric settle.
async fn soak(kind: FabricKind, seed: u64) -> Result<(), String> {
    let mut site = Site::start(kind, seed).await;
    let outcome = async {
        site.check_settled()?;
        let mut struck = 0;
        while struck < FAULTS_PER_FABRIC {
            let count = site.rng.u64(1..=6).min(FAULTS_PER_FABRIC - struck);
            match site.rng.u8(..20) {
                0 => site.vendor_features_round().await?,
                1..=5 => harmless_round(&mut site, count).await?,
                _ => rough_round(&mut site, count).await?,
            }
            struck += count;
            site.cure().await;
            settle(&mut site).await?;
        }
        Ok(())
    };
    let outcome: Result<(), String> = outcome.await;
    outcome.map_err(|why| format!("seed {seed}: {why}\n{}", site.story()))
}

/// Waits until the fabric is found settled twice in a row. Now and then it must stay so for the whole time allowed.
async fn settle(site: &mut Site) -> Result<(), String> {
    let deadline = Instant::now() + TIME_TO_SETTLE;
    let mut was_settled = false;
    loop {
        sleep(LOOK_INTERVAL).await;
        site.check_always()?;
        match site.check_settled() {
            Ok(()) if was_settled => break,
            Err(why) if Instant::now() >= deadline => return Err(why),
            verdict => was_settled = verdict.is_ok(),
        }
    }
    if site.rng.u8(..16) == 0 {
        sleep(TIME_TO_SETTLE).await;
        site.check_settled()?;
    }
    Ok(())
}

/// Nothing here kills the master or breaks a link, so all traffic must flow throughout and the master must stay.
async fn harmless_round(site: &mut Site, count: u64) -> Result<(), String> {
    for _ in 0..count {
        site.strike_harmlessly().await;
        site.pause().await;
        site.check_always()?;
        site.check_undisturbed().await?;
    }
    Ok(())
}

async fn rough_round(site: &mut Site, count: u64) -> Result<(), String> {
    for _ in 0..count {
        site.strike().await;
        site.pause().await;
        site.check_always()?;
    }
    Ok(())
}

#[test]
fn every_invariant_holds_under_random_faults() {
    soak_fabrics(FabricKind::InfiniBand);
}

#[test]
fn every_invariant_holds_on_omni_path_too() {
    soak_fabrics(FabricKind::OmniPath);
}

fn soak_fabrics(kind: FabricKind) {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let first_seed = setting("FABTOP_SOAK_SEED", 0);
    let faults = setting("FABTOP_SOAK_FAULTS", 250);
    let seeds = first_seed..first_seed + faults.div_ceil(FAULTS_PER_FABRIC);
    let failures =
        seeds.filter_map(|seed| on_paused_clock(soak(kind, seed)).err()).inspect(|why| println!("{why}")).count();
    assert_eq!(failures, 0);
    println!("{faults} faults, and every invariant held");
}
