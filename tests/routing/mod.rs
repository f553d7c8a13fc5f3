//! Routes, judged by a walker that shares no code with the router. PROPTEST_CASES sets how many random fabrics each
//! property meets, and PROPTEST_RNG_SEED which.
//! tests/interop/routing.py has infiniband-diags judge them on ibsim.

mod changes;
mod cold;
mod fabrics;
mod hidden;
mod properties;
mod rails;
mod sweeps;
mod verifier;
mod walker;
