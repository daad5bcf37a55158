let loading;
const plotly = () =>
  (loading ??= new Promise((onload) =>
    document.head.append(Object.assign(document.createElement("script"), { src: "plotly.js", onload })),
  ));

export default {
  template: `<div class="plot"></div>`,
  props: { figure: String },
  watch: { figure: "draw" },
  mounted() {
    this.observer = new ResizeObserver(() => this.$el.clientWidth !== this.width && this.draw());
    this.observer.observe(this.$el);
  },
  beforeUnmount() {
    this.observer.disconnect();
    cancelAnimationFrame(this.frame);
    window.Plotly?.purge(this.$el);
  },
  methods: {
    // At most once a frame, so that a slow tablet skips figures and never lags behind.
    async draw() {
      await plotly();
      cancelAnimationFrame(this.frame);
      this.frame = requestAnimationFrame(() => {
        if (!this.figure || !this.$el.clientWidth) return;
        const { data, layout, config } = JSON.parse(this.figure);
        this.width = this.$el.clientWidth;
        Plotly.react(this.$el, data, { ...layout, width: this.width }, config);
      });
    },
  },
};
