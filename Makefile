PYTHON ?= python3
VENV := .venv
# Stages call `python`, so DVC must find the venv's first.
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

.PHONY: demo test bench install requirements

# The whole pipeline on the bundled sample, in demo/.
demo: install
	@test -d demo || $(VENV)/bin/emovote init demo --profile demo --data sample
	@cd demo && dvc repro
	@# The first results are committed, as the baseline that experiments are compared with.
	@cd demo && { git cat-file -e HEAD:dvc.lock 2>/dev/null || \
		{ git add dvc.lock metrics && git commit --quiet --message "Run the pipeline"; }; }
	@echo && cd demo && dvc metrics show
	@printf '%s\n' '' \
		'Those are scores on a small model-labelled sample: macro-F1 (a) and Pearson r (b).' \
		'  Report       demo/report.html' \
		'  Model        demo/model/' \
		'  Fast model   demo/model-small/' \
		'  Submission   demo/submission/' \
		'demo/ has its own copy of the code. Delete the folder to start again from this checkout.' \
		'' \
		'Try an experiment, and see what it changed:' \
		'  . $(VENV)/bin/activate' \
		'  cd demo' \
		'  dvc exp run -S run.vote_recipe=paper' \
		'  dvc metrics diff' \
		'' \
		'Or try it in a browser:' \
		'  emovote serve --model model-small' \
		'' \
		'And the model labels new text:'
	$(VENV)/bin/emovote predict --model demo/model --text 'I am so happy that you came!'

test: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Beside the alternatives, once the student is made. On 2 cores it takes an hour or more.
bench: install
	@test -d model-small || { echo "The benchmarks need the trained models. Run: dvc exp run -S 'run.students=[small]'"; exit 1; }
	$(VENV)/bin/pip install --quiet --constraint requirements.txt --requirement benchmarks/requirements.txt
	@for name in student static_classifier serving lexical labelling ensemble fine_tuning llm_training workers; do \
		echo && echo "== benchmarks/$$name.py" && python benchmarks/$$name.py || exit 1; done

install: $(VENV)/installed

$(VENV)/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "emovote needs Python 3.11 to 3.14. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python scripts/cpu_torch.py
	$(VENV)/bin/pip install --requirement requirements.txt
	$(VENV)/bin/pip install --quiet --no-deps --editable .
	@touch $@

# Pin pyproject.toml's dependencies for every platform. It needs uv. CUDA's packages are left to
# torch, which pins them itself, so that a CPU build of torch does not bring them.
requirements:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command 'make requirements' --quiet --output-file requirements.txt
	sed -E '/^(nvidia-|cuda-|triton)/d' requirements.txt > requirements.partial
	mv requirements.partial requirements.txt
