//! The codes by which a device describes a link's physical layer. They are those of the PDDR register, in mstflint's
//! `register_access_table.adb`.

use crate::types::codes::codes;

codes! {
    /// A link's forward error correction. With PLR, the link itself resends a codeword that FEC could not mend.
    pub struct FecMode(u16) {
        NONE = 0 "none",
        FIRECODE = 1 "Firecode",
        RS_528 = 2 "RS(528,514)",
        RS_271 = 3 "RS(271,257)",
        QUAD_RS_544 = 4 "quad RS(544,514)",
        QUAD_RS_546_PLR = 5 "quad RS(546,516) + PLR",
        INTERLEAVED_RS_544 = 6 "interleaved RS(544,514)",
        RS_544 = 7 "RS(544,514)",
        OCTET_RS_546_PLR = 8 "octet RS(546,516) + PLR",
        RS_272 = 9 "RS(272,257+1)",
        INTERLEAVED_RS_272 = 10 "interleaved RS(272,257+1)",
        INTERLEAVED_RS_544_PLR = 11 "interleaved RS(544,514) + PLR",
        RS_544_PLR = 12 "RS(544,514) + PLR",
        RS_271_PLR = 13 "RS(271,257) + PLR",
        RS_272_PLR = 14 "RS(272,257+1) + PLR",
        INTERLEAVED_RS_272_PLR = 15 "interleaved RS(272,257+1) + PLR",
    }

    /// The end whose receiver took the link down.
    pub struct Blame(u8) {
        UNKNOWN = 0 "unknown",
        LOCAL = 1 "this end",
        REMOTE = 2 "the other end",
    }

    pub struct DownReason(u8) {
        NONE = 0 "none",
        UNKNOWN = 1 "unknown reason",
        HIGH_BER = 2 "high bit error rate",
        BLOCK_LOCK = 3 "loss of block lock",
        ALIGNMENT = 4 "loss of alignment",
        FEC_SYNC = 5 "loss of FEC sync",
        PLL_LOCK = 6 "loss of PLL lock",
        FIFO_OVERFLOW = 7 "FIFO overflow",
        FALSE_SKIP = 8 "false SKIP",
        MINOR_ERRORS = 9 "too many minor errors",
        RETRANSMISSION_TIMEOUT = 10 "retransmission timeout",
        HEARTBEAT = 11 "heartbeat errors",
        CREDIT_WATCHDOG = 12 "credit watchdog",
        LINK_INTEGRITY = 13 "link integrity errors",
        BUFFER_OVERRUN = 14 "buffer overrun",
        OUT_OF_BAND_COMMAND = 15 "out-of-band command",
        OUT_OF_BAND_COMMAND_HIGH_BER = 16 "out-of-band command, at a high bit error rate",
        IN_BAND_COMMAND = 17 "in-band command",
        IN_BAND_COMMAND_HIGH_BER = 18 "in-band command, at a high bit error rate",
        VERIFICATION = 19 "verification gateway",
        REMOTE_FAULT = 20 "remote fault",
        PEER_RETRAINED = 21 "the peer began to train",
        MANAGEMENT_COMMAND = 22 "management command",
        UNPLUGGED = 23 "cable unplugged",
        CABLE_ACCESS = 24 "cable not readable",
        CABLE_OVERHEATED = 25 "cable overheated",
        CURRENT = 26 "current fault",
        POWER_BUDGET = 27 "power budget",
        RECOVERY_RAW_BER = 28 "fast recovery from raw errors",
        RECOVERY_EFFECTIVE_BER = 29 "fast recovery from effective errors",
        RECOVERY_SYMBOL_BER = 30 "fast recovery from symbol errors",
        RECOVERY_CREDIT_WATCHDOG = 31 "fast recovery from the credit watchdog",
        PEER_ASLEEP = 32 "the peer went to sleep",
        PEER_DISABLED = 33 "the peer was disabled",
        PEER_LOCKED = 34 "the peer was disabled and locked",
        PEER_OVERHEATED = 35 "the peer overheated",
        PEER_FORCED = 36 "the peer was forced down",
        PEER_RESET = 37 "the peer was reset",
        RESET = 38 "reset",
        RECOVERY_PLR = 39 "fast recovery from retransmissions",
        FORCED = 40 "forced down by hardware",
    }

    pub struct CableKind(u8) {
        UNIDENTIFIED = 0 "unidentified",
        ACTIVE = 1 "active cable",
        TRANSCEIVER = 2 "transceiver",
        COPPER = 3 "passive copper",
        UNPLUGGED = 4 "unplugged",
    }

    pub struct FormFactor(u8) {
        QSFP28 = 0 "QSFP28",
        QSFP_PLUS = 1 "QSFP+",
        SFP = 2 "SFP",
        QSA = 3 "QSA",
        BACKPLANE = 4 "backplane",
        SFP_DD = 5 "SFP-DD",
        QSFP_DD = 6 "QSFP-DD",
        QSFP_CMIS = 7 "QSFP (CMIS)",
        OSFP = 8 "OSFP",
        CHIP_TO_CHIP = 9 "chip to chip",
        DSFP = 10 "DSFP",
        QSFP_SPLIT = 11 "QSFP splitter",
    }
}

impl FecMode {
    pub fn has_retransmission(self) -> bool {
        matches!(self.0, 5 | 8 | 11..=15)
    }

    /// The most damaged symbols that a Reed-Solomon codeword survives: half of its parity symbols.
    pub fn correctable_symbols(self) -> Option<u8> {
        match self.0 {
            2 | 3 | 9 | 10 | 13..=15 => Some(7),
            4..=8 | 11 | 12 => Some(15),
            _ => None,
        }
    }
}

impl FormFactor {
    /// Whether the module's memory follows CMIS, which codes lengths in its own way.
    pub fn is_cmis(self) -> bool {
        matches!(self, Self::SFP_DD | Self::QSFP_DD | Self::QSFP_CMIS | Self::OSFP | Self::DSFP)
    }

    pub fn has_four_lanes(self) -> bool {
        matches!(self, Self::QSFP28 | Self::QSFP_PLUS | Self::QSFP_CMIS)
    }
}
