import "shared.flux"
param rate = 1
let floor = 10
def helper(x) = x + 1
def fee(x) = twice(helper(x))
