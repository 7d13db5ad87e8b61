"""Reports as a self-contained HTML page or a PNG. Matplotlib is imported only to draw."""

from jamdetect.report.scores import ScoreCollector
from jamdetect.report.stream import StreamCollector
from jamdetect.report.survey import SurveyCollector
from jamdetect.report.writer import check_report_path, write_report

__all__ = [
    "ScoreCollector",
    "StreamCollector",
    "SurveyCollector",
    "check_report_path",
    "write_report",
]
