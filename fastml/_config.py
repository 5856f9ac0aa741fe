"""What this installation runs on."""

from fastml._core import CPU_LEVELS, native


def show_config() -> None:
    """Print the CPU level and threads in use, and the versions that a bug report needs."""
    import platform
    from importlib.metadata import version

    facts = {
        "fastml": version("fastml-native"),
        "CPU level": CPU_LEVELS[native.cpu_level()],
        "threads": native.default_threads() if native.has_openmp() else "1 (built without OpenMP)",
        "platform": platform.platform(),
        "Python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in facts.items():
        print(f"{name:>12}: {value}")
