import "fees.flux"
import "taxes.flux"
