"""Find text that is cut off, or that lies on other text: in a browser, inside the charts and on paper."""

import base64
import io
from typing import NamedTuple

import numpy as np
import pdfplumber

# Boxes of text are a little larger than their ink, so neighbours may share this many pixels or points.
SLACK = 1.5
# In a pair such as "Tw", one letter reaches this many points under the other.
KERNING = 2.5
PAPER_MARGIN = 12 / 25.4 * 72

# Each line of visible text, with the part of the page to which it is clipped.
LINES_OF_TEXT = """() => {
  const lines = [];
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
    let frame = [0, -Infinity, document.documentElement.clientWidth, Infinity];
    for (let parent = node.parentElement; parent; parent = parent.parentElement) {
      if (getComputedStyle(parent).overflow === "visible") continue;
      const box = parent.getBoundingClientRect();
      frame = [Math.max(frame[0], box.left), Math.max(frame[1], box.top),
               Math.min(frame[2], box.right), Math.min(frame[3], box.bottom)];
    }
    const range = document.createRange();
    range.selectNodeContents(node);
    for (const box of range.getClientRects()) {
      lines.push([node.data.trim(), [box.left, box.top, box.right, box.bottom], frame]);
    }
  }
  return lines;
}"""


class Text(NamedTuple):
    words: str
    box: list[float]  # left, top, right, bottom
    frame: list[float]


def faults(texts, may_share=SLACK):
    boxes = np.array([text.box for text in texts]).reshape(-1, 4)
    frames = np.array([text.frame for text in texts]).reshape(-1, 4)
    starts, ends = boxes[:, :2], boxes[:, 2:]
    is_clipped = ((starts < frames[:, :2] - SLACK) | (ends > frames[:, 2:] + SLACK)).any(axis=1)
    found = [f"clipped: {texts[i].words}" for i in np.flatnonzero(is_clipped)]
    for i, text in enumerate(texts):
        shared = np.minimum(ends[i], ends[:i]) - np.maximum(starts[i], starts[:i])
        found += [f"overlap: {texts[j].words} / {text.words}" for j in np.flatnonzero((shared > may_share).all(axis=1))]
    return found


def faults_on_screen(page):
    return faults([Text(*line) for line in page.evaluate(LINES_OF_TEXT)])


def charts_of(page):
    """The source of each."""
    urls = page.evaluate("[...document.images].map(image => image.src)")
    return [base64.b64decode(url.partition(",")[2]).decode() for url in urls]


def faults_in_charts(page, charts):
    """The browser lays the charts out on this page, each in its own frame and with the real font."""
    page.set_content("".join(f"<div>{chart[chart.index('<svg') :]}</div>" for chart in charts))
    return faults_on_screen(page)


def printed(page):
    return pdfplumber.open(io.BytesIO(page.pdf(format="A4")))


def faults_on_paper(pdf):
    """A chart that is split is drawn on both sheets, and so has text beyond the margins of each."""
    found = []
    for sheet in pdf.pages:
        frame = [PAPER_MARGIN, PAPER_MARGIN, sheet.width - PAPER_MARGIN, sheet.height - PAPER_MARGIN]
        letters = [letter for letter in sheet.chars if letter["text"].strip()]
        texts = [Text(one["text"], [one["x0"], one["top"], one["x1"], one["bottom"]], frame) for one in letters]
        found += faults(texts, may_share=KERNING)
    return found
