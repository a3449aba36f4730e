"""A matrix product, forward and backward, in the forms that a CPU multiplies fastest."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

Left = Float[Array, "*stack m k"]
Right = Float[Array, "*stack k n"]
Product = Float[Array, "*stack m n"]


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(left: Left, right: Right, dtype: DTypeLike) -> Product:
    """Returns `left @ right`, as `dtype`. The operands are multiplied in the type of `left`."""
    return _contracted("...mk,...kn->...mn", left, right, dtype)


def _forward(left: Left, right: Right, dtype: DTypeLike) -> tuple[Product, tuple[Left, Right]]:
    return product(left, right, dtype), (left, right)


def _backward(dtype: DTypeLike, saved: tuple[Left, Right], grad: Product) -> tuple[Left, Right]:
    left, right = saved
    grad = grad.astype(left.dtype)
    by_right = jax.lax.platform_dependent(
        left,
        grad,
        # XLA's fastest CPU kernel takes no transposed left side, so that side is copied.
        cpu=lambda a, b: product(jax.lax.optimization_barrier(a.mT), b, right.dtype),
        default=lambda a, b: (a.mT @ b).astype(right.dtype),
    )
    return _contracted("...mn,...kn->...mk", grad, right, left.dtype), by_right


def _contracted(axes: str, left: Array, right: Array, dtype: DTypeLike) -> Array:
    """XLA gives a CPU's bf16 units only products of row-major operands with an fp32 result."""
    usual = functools.partial(jnp.einsum, axes, preferred_element_type=dtype)
    right = right.astype(left.dtype)

    def on_cpu(*operands: Array) -> Array:
        flat = (jax.lax.optimization_barrier(x.ravel()).reshape(x.shape) for x in operands)
        return usual(*flat, preferred_element_type=jnp.float32).astype(dtype)

    if left.dtype != jnp.bfloat16:
        return usual(left, right)
    return jax.lax.platform_dependent(left, right, cpu=on_cpu, default=usual)


product.defvjp(_forward, _backward)
