"""Chromium, kept from calling anywhere by itself."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

from tests.lab import need

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]


@asynccontextmanager
async def browser_page(**settings):
    need(shutil.which("chromium"), "chromium is not on the PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield await browser.new_page(**settings)
        await browser.close()
