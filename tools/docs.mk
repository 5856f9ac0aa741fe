# The manual, as HTML in build/docs. Any warning, such as a broken link, is a failure.
.PHONY: docs

docs: setup .venv/has-docs
	rm -rf build/manual build/docs
	"$(BIN)/python" -m tools.manual.sources build/manual
	"$(BIN)/sphinx-build" --quiet --fail-on-warning --conf-dir tools/manual --doctree-dir build/manual/.doctrees \
		build/manual build/docs
	@echo "Open build/docs/index.html"
