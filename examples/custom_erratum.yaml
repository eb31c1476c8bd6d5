# yaml-language-server: $schema=../recipe.schema.json
#
# A made-up erratum: suppose that s_mul_i32 goes wrong when its result overwrites one of its sources. The product then
# goes through a scratch register, which the SGPR policy supplies.
#
#   hotswap recipe test examples/custom_erratum.yaml
#   hotswap rewrite --recipe examples/custom_erratum.yaml IN -o OUT
version: 1
extends: gfx1250-b0-to-a0
passes: mul-overlap

define:
  mul-overlap:
    summary: keeps s_mul_i32 from overwriting its own source
    match: s_mul_i32 $dst, $a, $b
    where:
      dst: [$a, $b]
    scratch: { product: sgpr }
    replace:
      - s_mul_i32 $product, $a, $b
      - s_mov_b32 $dst, $product

tests:
  - name: the result overwrites a source
    before: s_mul_i32 s4, s5, s4
    after:
      - s_mul_i32 $scratch, s5, s4
      - s_mov_b32 s4, $scratch
  - name: other products stay
    before: s_mul_i32 s4, s5, s6
    after: s_mul_i32 s4, s5, s6
