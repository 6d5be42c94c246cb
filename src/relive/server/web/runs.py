"""Every page about runs: a run and its results, comparisons, labels and judges."""

from relive.server.web import compare, labels, run_pages
from relive.server.web.visit import Pages

PAGES: Pages = {**run_pages.PAGES, **compare.PAGES, **labels.PAGES}
