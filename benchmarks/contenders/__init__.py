"""The libraries that run workloads. To add one, subclass `Contender` and list it here."""

from .aoclda import Aoclda, BinnedAoclda
from .contender import Contender, Model, NotEnteredError
from .fastcluster import Fastcluster, LeanFastcluster
from .fastml import Fastml
from .forecasters import Rustima, Statsforecast, Statsmodels
from .gpflash import Gpflash, WideGpflash
from .gpy import GPy
from .gpytorch import GPyTorch
from .jax import Jax
from .minisom import Minisom
from .onnx_runtime import OnnxRuntime, SerialOnnxRuntime
from .pytorch import PyTorch
from .scikit_learn import ScikitLearn
from .sysidentpy import SysIdentPy

__all__ = ["CONTENDERS", "FASTML", "Contender", "Model", "NotEnteredError"]

FASTML = Fastml("fastml", package="fastml", distribution="fastml-native")

CONTENDERS = {
    contender.name: contender
    for contender in (
        FASTML,
        ScikitLearn("scikit-learn", package="sklearn", distribution="scikit-learn"),
        ScikitLearn("intelex", package="sklearnex", distribution="scikit-learn-intelex"),
        Aoclda("aoclda", package="aoclda", distribution="aoclda"),
        BinnedAoclda("aoclda-binned", package="aoclda", distribution="aoclda"),
        Fastcluster("fastcluster", package="fastcluster", distribution="fastcluster"),
        LeanFastcluster("fastcluster-lean", package="fastcluster", distribution="fastcluster"),
        OnnxRuntime("onnxruntime", package="sklearn", distribution="onnxruntime"),
        SerialOnnxRuntime("onnx-serial", package="sklearn", distribution="onnxruntime"),
        PyTorch("pytorch", package="torch", distribution="torch"),
        Jax("jax", package="jax", distribution="jax"),
        Gpflash("gpflash", package="gpflash", distribution="gpflash"),
        WideGpflash("gpflash-wide", package="gpflash", distribution="gpflash"),
        GPy("gpy", package="GPy", distribution="GPy"),
        GPyTorch("gpytorch", package="gpytorch", distribution="gpytorch"),
        Minisom("minisom", package="minisom", distribution="minisom"),
        Statsmodels("statsmodels", package="statsmodels", distribution="statsmodels"),
        Statsforecast("statsforecast", package="statsforecast", distribution="statsforecast"),
        Rustima("rustima", package="rustima", distribution="rustima"),
        SysIdentPy("sysidentpy", package="sysidentpy", distribution="sysidentpy"),
    )
}
