"""A report in Chromium, used as a reader uses it and judged by what is really drawn."""

import io
import os
import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
from PIL import Image
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from reference import browser as browsers
from tests.conftest import need

WIDE, NARROW = 1280, 390


@contextmanager
def reading():
    need(browsers.installed(), "Chromium and its driver")
    with browsers.chromium() as browser:
        yield ReportPage(browser)


def alpha(colour):
    return float([*re.findall(r"[\d.]+(?:e-?\d+)?", colour), 1][3])


def brightness(colour):
    return np.mean([float(each) for each in re.findall(r"[\d.]+", colour)[:3]]) / 255


class ReportPage:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def open(self, index, **address):
        self.browser.get("about:blank")
        self.errors()
        self.resize(WIDE), self.theme("light")
        self.browser.get(Path(index).as_uri() + (f"#{urlencode(address)}" if address else ""))
        return self.settle()

    def settle(self):
        self.until(
            "document.querySelector('#cards').ariaBusy === 'false' && "
            "[...document.querySelectorAll('video')].every(v => v.src ? v.readyState > 1 && "
            "!v.seeking : Math.abs(v.getBoundingClientRect().y - 400) > 600)"
        )
        return self

    def until(self, condition):
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: self.run(f"return {condition}"))

    def resize(self, width, height=900):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def theme(self, name):
        features = [{"name": "prefers-color-scheme", "value": name}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def find(self, selector, number=0):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)[number]

    def each(self, selector, expression):
        """The expression's value for each element `e` that the selector finds."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.run(script, selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def styles(self, selector, name):
        return self.each(selector, f"getComputedStyle(e).{name}")

    def rectangles(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def table(self, name):
        return self.each(f"#{name} tr", "[...e.cells].map(cell => cell.textContent)")

    def point(self, selector, number=0):
        element = self.find(selector, number)
        self.run("arguments[0].scrollIntoView({block: 'nearest'})", element)
        ActionChains(self.browser, duration=0).move_to_element(element).perform()
        return self.settle()

    def click(self, selector, number=0):
        self.find(selector, number).click()
        return self.settle()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        return self.settle()

    def pixels(self, selector):
        picture = Image.open(io.BytesIO(self.find(selector).screenshot_as_png))
        return np.asarray(picture.convert("RGB"))

    @property
    def address(self):
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    def errors(self):
        return [each["message"] for each in self.browser.get_log("browser")]

    def check_layout(self, name):
        """Wide, narrow and dark. `VIDMT_SCREENSHOTS` names a folder in which to keep pictures."""
        for width, theme in [(WIDE, "light"), (NARROW, "light"), (WIDE, "dark")]:
            self.theme(theme), self.resize(width)
            assert self.each("html", "e.scrollWidth - e.clientWidth") == [0]
            hidden = self.each(".scroll", "e.scrollWidth > e.clientWidth + 1")
            arrows = self.each(".table", "getComputedStyle(e, '::after').content !== 'none'")
            assert hidden == arrows
            (paper,), (ink,) = (self.styles("body", key) for key in ("backgroundColor", "color"))
            assert (brightness(ink) - brightness(paper)) * (1 if theme == "dark" else -1) > 0.7
            plot = "dark.srcset" if theme == "dark" else "image.src"
            self.until(
                "[...document.querySelectorAll('picture')].every(({children: [dark, image]}) => "
                f"image.naturalWidth && image.currentSrc === {plot})"
            )
            if folder := os.environ.get("VIDMT_SCREENSHOTS"):
                self.resize(width, min(2000, self.each("html", "e.scrollHeight")[0]))
                self.run("scrollTo(0, 0)")
                self.browser.save_screenshot(f"{folder}/{name}-{width}-{theme}.png")
        assert self.errors() == []
