// node screenshots.js FOLDER [PAGE…] draws each page of a filled home, in light, in dark and on a phone.

import { fill } from "./fill.js";
import { Home } from "./home.js";

const [folder, ...only] = process.argv.slice(2);
const desk = { width: 1280, height: 760 };
const looks = { light: { viewport: desk }, dark: { viewport: desk, colorScheme: "dark" }, phone: { viewport: { width: 390, height: 800 }, isMobile: true, hasTouch: true } };

const home = await Home.start();
try {
  const pages = await fill(home);
  for (const [look, options] of Object.entries(looks)) {
    const page = await home.login({ locale: "en-GB", ...options });
    const link = (await home.behest("console")).url;
    for (const [name, address] of Object.entries({ ...pages, link, login: pages.approval })) {
      if (name === "link") await page.context().clearCookies();
      if (only.length && !only.includes(name)) continue;
      await page.goto(address);
      await page.screenshot({ path: `${folder}/${name}-${look}.png`, fullPage: true, caret: "initial" });
    }
  }
} finally {
  await home.stop();
}
