import "shared.flux"
param rate = 2
let floor = 20
def helper(x) = x + 2
def tax(x) = twice(helper(x))
