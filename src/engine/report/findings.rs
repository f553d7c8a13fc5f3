//! What a finding at the end of the span means for the verdict.

use crate::api::health::{Area, Finding, FindingKind, Severity};
use crate::api::report::Criterion;

pub enum Bearing {
    /// It condemns the cable, if it is about one.
    OnCable(Criterion),
    Fault(Criterion),
    Remark,
    None,
}

pub fn bearing(finding: &Finding) -> Bearing {
    use FindingKind::*;
    match finding.kind {
        // The report counts these over its whole span.
        CableErrors | Flapping | Bounced | RepeatedDowns | Saturated => Bearing::None,
        BitErrorRate | FecMargin | BerClimbing | BerOutlier => Bearing::OnCable(Criterion::BitErrors),
        Light => Bearing::OnCable(Criterion::LightAndHeat),
        // Heat comes from the airflow, which no other cable would change.
        Heat => Bearing::Fault(Criterion::LightAndHeat),
        LinkDown | Degraded | SlowLink | LinkQuality => Bearing::OnCable(Criterion::Links),
        // A running job does without these, but a buyer does not.
        HostDown | Fan | PowerSupply => Bearing::Fault(Criterion::Devices),
        FewUplinks => Bearing::Fault(Criterion::Cabling),
        _ if finding.severity == Severity::Note => Bearing::Remark,
        kind => match kind.spec().area {
            Area::Traffic => Bearing::None,
            Area::Cables => Bearing::Fault(Criterion::Cabling),
            Area::Links => Bearing::Fault(Criterion::Links),
            Area::Nodes => Bearing::Fault(Criterion::Devices),
            Area::Manager => Bearing::Fault(Criterion::Subnet),
        },
    }
}
