// Defines <copydesk-feed>, which shows a feed and reports its clicks. All that it shows stays text.

{
  const server = document.currentScript.src;
  const STORED = "copydesk-user";
  let visitor; // All the feeds of a page wait for the same new id.

  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
  };
  const isLink = (url) => Boolean(url) && /^https?:$/.test(Object.assign(element("a"), { href: url }).protocol);

  class Feed extends HTMLElement {
    connectedCallback() {
      this.refresh();
    }

    /** Asks for a feed and draws it. If that fails, whatever the element holds stays. */
    async refresh() {
      try {
        const answer = await this.#recommend();
        if (answer.items.length) this.replaceChildren(element("ol", {}, ...answer.items.map((item) => this.#entry(item, answer))));
        this.dispatchEvent(new CustomEvent("copydesk-feed", { detail: answer, bubbles: true }));
      } catch (error) {
        console.warn(`copydesk: ${error.message}`);
        this.dispatchEvent(new CustomEvent("copydesk-error", { detail: error, bubbles: true }));
      }
    }

    /** Reports an event, even while the page is being left. */
    report(item, fields = {}) {
      navigator.sendBeacon(this.#address("clicks"), JSON.stringify({ user: this.user, item, ...fields }));
    }

    async #recommend() {
      const given = this.getAttribute("user");
      const remembers = !given && this.hasAttribute("remember");
      this.user = remembers ? await this.#visitor() : given || undefined;
      try {
        return await this.#post("recommend", {
          user: this.user,
          n: Number(this.getAttribute("n")) || undefined,
          placement: this.getAttribute("placement") || undefined,
          describe: this.hasAttribute("describe"),
          ...JSON.parse(this.getAttribute("controls") || "{}"),
        });
      } catch (error) {
        if (remembers && error.message.startsWith("user:")) localStorage.removeItem(STORED); // The secret has changed.
        throw error;
      }
    }

    async #visitor() {
      try {
        if (!localStorage.getItem(STORED)) {
          visitor ??= this.#post("visitors", {}).finally(() => (visitor = null));
          localStorage.setItem(STORED, (await visitor).user);
        }
        return localStorage.getItem(STORED);
      } catch {
        return undefined; // A visitor whose browser stores nothing still gets a feed.
      }
    }

    #entry({ id, title, url, image, description }, { impression_id }) {
      const report = (event) => event.button < 2 && this.report(id, { impression_id });
      const picture = isLink(image) && element("img", { src: image, alt: "", loading: "lazy" });
      const link = element("a", { onclick: report, onauxclick: report, ...(isLink(url) && { href: url }) }, picture, title);
      return element("li", { dir: "auto" }, link, description && element("p", {}, description));
    }

    async #post(route, body) {
      const response = await fetch(this.#address(route), { method: "POST", body: JSON.stringify(body) });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.detail);
      return answer;
    }

    #address(route) {
      return new URL(`v1/${route}?${new URLSearchParams({ key: this.getAttribute("key") })}`, server);
    }
  }

  if (!customElements.get("copydesk-feed")) customElements.define("copydesk-feed", Feed);
}
