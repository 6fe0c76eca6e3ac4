"""The usual headers and statuses of orders in German, French, Spanish, Italian, Portuguese and Dutch."""

import re
from collections.abc import Mapping
from unicodedata import normalize

_NO = "(nummer|nr|id)"
_OF = "(id|no?|nr|numero|codigo|codice|code|ref|reference)(de|del|dela|du|do|di|d)?"

# Each English word has a pattern for its translations, which are written without spaces or accents.
HEADERS = {
    "orderid": f"(bestell|auftrags|rechnungs|beleg|bon|bestel|factuur){_NO}|bestellung|bestelling|"
    f"({_OF})?(commande|facture|pedido|factura|ordine)",
    "customerid": f"(kunden|klant){_NO}|{_OF}cliente?",
    "customer": "kunde|klant|cliente",
    "orderdate": "(bestell|auftrags|rechnungs|beleg|kauf|bestel|order)datum|"
    "(date|fecha|data)(de|del|dela|do|da|di|d)?(commande|vente|achat|pedido|venta|venda|compra|ordine)",
    "date": "datum|fecha|data",
    "itemid": f"(artikel|produkt){_NO}|productnummer|{_OF}(produit|producto|articulo|prodotto|articolo|produto)",
    "item": "artikel|produkt|produit|producto|articulo|prodotto|articolo|produto",
    "quantity": "menge|anzahl|stuck(zahl)?|quantite|qte|cantidad|unidades|quantita|quantidade|qtde?|aantal",
    "unitprice": "(einzel|stuck)preis|prixunitaire|(precio|prezzo|preco|valor)unitario|stuk(s)?prijs",
    "price": "preis|prix|precio|prezzo|preco|prijs",
    "amount": "betrag|umsatz|montant|importe|importo|valor|bedrag",
    "total": "gesamt(betrag|preis|summe)?|summe|totale|totaal(bedrag)?|(montant|importe|valor)total|total(ht|ttc)",
    "currency": "wahrung|devise|moneda|divisa|valuta|moeda",
    "status": "(bestell|zahlungs|bestel|betaal)status|etat|statut|estado|stato|situacao",
}
STATUSES = {
    "cancelled": "storniert|storno|abgebrochen|annulee?|(cancel|anul)ad[oa]|annullat[oa]|geannuleerd",
    "refunded": "(ruck|zuruck)?erstattet|retourniert|remboursee?|reembolsad[oa]|devuelt[oa]|devolvid[oa]|estornad[oa]|"
    "rimborsat[oa]|terugbetaald",
    "failed": "fehlgeschlagen|abgelehnt|echouee?|refusee?|erreurdepaiement|(fallid|rechazad|recusad|fallit)[oa]|"
    "errorenel?pago|erroredipagamento|malsucedido|mislukt",
    "unpaid": "zahlungausstehend|unbezahlt|(en)?attente.*(paiement|virement).*|pendientedepago|"
    "(inattesadi|aguardando)pagamento|pagamentopendente|wachtendopbetaling",
}


def in_english(word: str, translations: Mapping[str, str]) -> str:
    """The English for a word in lower case and without spaces, or else the word itself."""
    bare = re.sub("[\u0300-\u036f]", "", normalize("NFKD", word))
    return next((english for english, pattern in translations.items() if re.fullmatch(pattern, bare)), word)
