"""The experiments behind a report, beyond plain simulation and `check`."""

from fuzzyctl.reporting.evidence.firmware import FirmwareEvidence, draw_error_map, export_firmware
from fuzzyctl.reporting.evidence.goals import MissedGoal, missed_goals
from fuzzyctl.reporting.evidence.margins import Margin, measure_margins, stresses
from fuzzyctl.reporting.evidence.modes import ModesUsage, observe_modes, source_text

__all__ = [
    "FirmwareEvidence",
    "Margin",
    "MissedGoal",
    "ModesUsage",
    "draw_error_map",
    "export_firmware",
    "measure_margins",
    "missed_goals",
    "observe_modes",
    "source_text",
    "stresses",
]
